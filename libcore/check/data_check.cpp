#include "check/data_check.hpp"

#include "base/ordered_queue.hpp"
#include "bundle/catalog.hpp"
#include "bundle/nodes.hpp"
#include "io/spool.hpp"
#include "store/chunk_reader.hpp"
#include "store/usage.hpp"

namespace sf {
namespace {

struct ContainerJob {
  AggregateInfo aggregate;
  SliceRow row;
  bool checks_frame = false;
  std::vector<ChunkRead> reads;
  std::string frame_fault;
};

void check_frame(Store& store, const AggregateInfo& aggregate) {
  Storage& storage = store.storage();
  const std::string name = aggregate_name(aggregate.id);
  const std::optional<ObjectInfo> object = storage.find(name);
  if (!object) throw MissingError{storage.describe(name), " is missing"};
  if (object->size != aggregate.size)
    throw DamageError{storage.describe(name), " has ", object->size, " bytes instead of ", aggregate.size};
  if (storage.read_start(name, aggregate_header_size) != aggregate_header(store.id(), aggregate.id)) {
    throw DamageError{storage.describe(name), " has a damaged header"};
  }
}

void check_container(ChunkReader& chunks, ContainerJob& job, bool quick) {
  const Slice slice{job.row};
  for (ChunkId chunk = slice.first; slice.spans(chunk); chunk.take()) {
    if (slice.holds(chunk)) job.reads.push_back({chunk, slice.place(chunk).length});
  }
  if (!quick) chunks.read(job.reads);
  try {
    if (job.checks_frame) check_frame(chunks.store(), job.aggregate);
    if (!quick) chunks.fingerprints(slice);
  } catch (const DamageError& error) {
    job.frame_fault = error.what();
  }
}

}  // namespace

void DataFaults::add(ChunkId chunk, std::string cause) {
  if (cause_of(chunk) != nullptr) return;
  const auto after = chunks.upper_bound(chunk);
  if (after != chunks.begin()) {
    auto& [first, run] = *std::prev(after);
    if (first + run.count == chunk) return void(++run.count);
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
        if (read.error) faults.add(read.chunk, message_of(read.error));
      }
      if (!job.frame_fault.empty()) faults.frames.emplace(job.aggregate.id, job.frame_fault);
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
    return !faults.frames.contains(aggregate.id) &&
           !store.read([&](Bundle& bundle) { return has_quarantine(bundle, aggregate.id); });
  });
  scan(aggregates, false, false);
  return faults;
}

void name_damaged_files(Bundle& bundle, const DataFaults& faults, CheckReport& report, Observer& observer) {
  // Collected first, because the observer may wait on a pipe.
  Spool found;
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
  for (Spool::RecordReader records = found.records(); const auto record = records.next();
       ++report.damaged_files) {
    Decoder damage{*record};
    const auto path = damage.next<std::string_view>();
    observer.damaged(path, damage.next<std::string_view>());
  }
}

}  // namespace sf
