#include "check/data_check.hpp"

#include "base/ordered_queue.hpp"
#include "bundle/catalog.hpp"
#include "bundle/nodes.hpp"
#include "content/chunk_reader.hpp"
#include "content/container.hpp"
#include "content/liveness.hpp"
#include "io/spill_buffer.hpp"

namespace sf {
namespace {

struct ContainerJob {
  AggregateInfo aggregate;
  SliceRow row;
  bool checks_envelope = false;
  std::vector<ChunkRead> reads;
  std::string envelope_fault;
};

void check_container(ChunkReader& chunks, ContainerJob& job, bool quick) {
  const Slice slice{job.row};
  for (ChunkId chunk = slice.first; slice.spans(chunk); chunk.take()) {
    if (slice.holds(chunk)) job.reads.push_back({chunk, slice.place(chunk).length});
  }
  if (!quick) chunks.read(job.reads);
  try {
    if (job.checks_envelope) check_envelope(chunks.store(), job.aggregate);
    if (!quick) check_digests(chunks.store(), slice);
  } catch (const DamageError& error) {
    job.envelope_fault = error.what();
  }
}

}  // namespace

void DataFaults::add(ChunkId chunk, ChunkId container, std::string cause) {
  if (cause_of(chunk) != nullptr) return;
  const auto after = chunks.upper_bound(chunk);
  if (after != chunks.begin()) {
    auto& [first, run] = *std::prev(after);
    if (first >= container && first + run.count == chunk) return void(++run.count);
  }
  chunks.emplace(chunk, Run{1, std::move(cause)});
}

const std::string* DataFaults::cause_of(ChunkId chunk) const {
  const auto after = chunks.upper_bound(chunk);
  if (after == chunks.begin()) return nullptr;
  const auto& [first, run] = *std::prev(after);
  return chunk - first < run.count ? &run.cause : nullptr;
}

DataFaults check_data(Store& store, const CheckRequest& request, CheckReport& report, Observer& observer) {
  DataFaults faults;
  ChunkReader chunks{store};
  WorkerPool pool{request.threads};
  const auto scan = [&](const std::vector<AggregateInfo>& aggregates, bool quick, bool counts) {
    const auto note = [&](ContainerJob& job) {
      uint64_t bytes = 0;
      for (const ChunkRead& read : job.reads) {
        bytes += read.length;
        if (read.error) faults.add(read.chunk, job.row.first, message_of(read.error));
      }
      if (!job.envelope_fault.empty()) faults.envelopes.emplace(job.aggregate.id, job.envelope_fault);
      if (!counts) return;
      report.chunks += job.reads.size();
      report.bytes += bytes;
      observer.advance(job.reads.size(), bytes);
    };
    OrderedQueue<ContainerJob> queue{pool, 64,
                                     [&](ContainerJob& job) { check_container(chunks, job, quick); }, note};
    for (const AggregateInfo& aggregate : aggregates) {
      bool first = true;
      for (SliceRow& row : store.read([&](Bundle& bundle) { return slices_in(bundle, aggregate.id); })) {
        queue.submit({aggregate, std::move(row), std::exchange(first, false)}, 1);
      }
    }
    queue.drain();
  };
  std::vector<AggregateInfo> aggregates = store.read(all_aggregates);
  report.aggregates = aggregates.size();
  scan(aggregates, request.quick, true);
  if (!request.quick) return faults;
  // Even a quick check reads what is suspect, to name just the files that are hurt.
  std::erase_if(aggregates, [&](const AggregateInfo& aggregate) {
    return !faults.envelopes.contains(aggregate.id) &&
           !store.read([&](Bundle& bundle) { return has_quarantine(bundle, aggregate.id); });
  });
  scan(aggregates, false, false);
  return faults;
}

void name_damaged_files(Bundle& bundle, const DataFaults& faults, CheckReport& report, Observer& observer) {
  // Collected first, because the observer may wait on a pipe.
  SpillBuffer found;
  {
    const Bundle::Reading scope{bundle};

    IdSet<ChunkId> counted;

    scan_versions(bundle, {}, [&](const NodeVersion& version) {
      const Entry& file = version.entry;
      const std::string* cause = nullptr;
      for (const Extent& extent : find_extents(bundle, file)) {
        const std::string* fault = faults.cause_of(extent.chunk);

        if (fault == nullptr) continue;
        if (version.died && !find_version(bundle, file.path, file.born)) return true;
        cause = fault;
        if (counted.insert(extent.chunk)) ++report.damaged_chunks;
      }
      if (cause != nullptr)
        found.add_record(
            encode(file.path, version.died ? concat("as of transaction ", file.born, ": ", *cause) : *cause));
      return true;
    });
  }
  for (SpillBuffer::RecordReader records = found.records(); const auto record = records.next();
       ++report.damaged_files) {
    Decoder damage{*record};
    const auto path = damage.next<std::string_view>();
    observer.damaged(path, damage.next<std::string_view>());
  }
}

}  // namespace sf
