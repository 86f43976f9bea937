#include "copy/aggregate_transfer.hpp"

#include "base/entry_path.hpp"
#include "bundle/catalog.hpp"

namespace sf {
namespace {

/// What is on its way to a bucket lies in TMPDIR.
constexpr uint64_t bytes_on_their_way = 512 * MiB;
constexpr unsigned remote_threads = 16;

}  // namespace

AggregateTransfer::AggregateTransfer(Store& source, Bundle& state, Storage& destination, unsigned threads,
                                     Observer& observer)
    : source_{source},
      state_{state},
      destination_{destination},
      observer_{observer},
      chunks_{source},
      pool_{threads == 0 && (source.is_remote() || destination.is_remote()) ? remote_threads : threads},
      queue_{pool_, bytes_on_their_way, [this](Job& job) { work(job); }, [this](Job& job) { finish(job); }} {}

void AggregateTransfer::add(const AggregateInfo& aggregate, Step step) {
  queue_.submit({contents_of(aggregate, chunks_, state_), step}, aggregate.size);
}

void AggregateTransfer::work(Job& job) {
  if (job.step == Step::verify) {
    job.faults = scan_aggregate(destination_, job.contents);
    // The run that sent it may have died before it synced.
    return destination_.sync(std::string{parent_of(aggregate_name(job.contents.info.id))});
  }
  job.upload = destination_.upload();
  job.faults = scan_aggregate(source_.storage(), job.contents, [&](uint64_t offset, std::string_view bytes) {
    job.upload->write(offset, bytes);
  });
  if (job.faults.cause.empty()) publish(job);
}

void AggregateTransfer::publish(Job& job) {
  if (std::exchange(job.upload, nullptr)->publish(aggregate_name(job.contents.info.id))) return;
  job.step = Step::verify;
  work(job);
}

// A store that has been healed keeps its damage until a compaction, and is sound all the same.
bool AggregateTransfer::matters(const Job& job) {
  if (job.faults.cause.empty()) return false;
  if (!liveness_) liveness_.emplace(state_, TxnId{});
  const AggregateId id = job.contents.info.id;
  return std::ranges::any_of(job.faults.chunks, [&](ChunkId chunk) { return liveness_->is_live(chunk); }) ||
         (job.faults.in_envelope && liveness_->needs(state_, id) && !has_quarantine(state_, id));
}

void AggregateTransfer::finish(Job& job) {
  if (job.upload && !job.faults.is_missing && !matters(job)) publish(job);
  if (matters(job)) {
    faults_.push_back(job.faults.cause + (job.step == Step::send
                                              ? "; sfcheck --repair --from heals the source from its copy"
                                              : "; once that is deleted, it is sent again"));
  } else if (job.step == Step::send && !job.faults.is_missing) {
    sent_.push_back(job.contents.info);
    observer_.advance(1, job.contents.info.size);
  }
}

}  // namespace sf
