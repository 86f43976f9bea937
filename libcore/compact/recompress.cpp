#include "compact/recompress.hpp"

#include "base/ordered_queue.hpp"
#include "bundle/catalog.hpp"
#include "compact/solid_order.hpp"
#include "dedup/fingerprint_cache.hpp"
#include "pack/new_data.hpp"

namespace sf {
namespace {

/// What the store remembers, so that no chunk is tried twice.
struct Progress {
  uint32_t level = 0;
  /// Every chunk before it has been tried at that level.
  ChunkId done_before{1};
  /// Of a pass that has not ended: its scope, and how many of its first chunks were left as they are.
  ChunkId end;
  TxnId cutoff;
  uint64_t left_alone = 0;
};
void fields(auto& io, Is<Progress> auto& p) {
  io(p.level, p.done_before, p.end, p.cutoff, p.left_alone);
}

Progress plan_pass(Bundle& bundle, const RecompressOptions& options) {
  const std::optional<std::string> state = find_feature(bundle, Feature::recompression);
  Progress progress = state ? Decoder{*state}.next<Progress>() : Progress{};
  const auto level = static_cast<uint32_t>(options.level);
  const TxnId cutoff = retention_cutoff(bundle, options.older_seconds);
  if (progress.end && progress.level == level && progress.cutoff <= cutoff) return progress;
  return {level, progress.level >= level ? progress.done_before : ChunkId{1}, bundle.state().next.chunk,
          cutoff};
}

/// The slow levels are for data that is seldom read, and gain from a longer view.
size_t frame_size_for(int level) {
  constexpr int first_slow_level = 16;
  return level >= first_slow_level ? 32 * MiB : 4 * MiB;
}

class Recompression {
 public:
  Recompression(Store& store, Writer* writer, const CompactRequest& request, Observer& observer)
      : store_{store},
        writer_{writer},
        options_{request.recompress.value()},
        observer_{observer},
        chunks_{store, 96 * MiB},
        pool_{request.threads},
        queue_{pool_, (2 * pool_.cores() + 1) * frame_size_for(options_.level),
               [this](Job& job) { compress(job); }, [this](Job& job) { take(job); }} {
    chunks_.allow_copies();
    if (writer == nullptr) return;
    output_.emplace(*writer, request.aggregate_size, false);
    numbering_.emplace(*writer);
  }

  RecompressReport run(const Liveness& liveness, const std::function<bool()>& is_out_of_time) {
    progress_ = store_.read([&](Bundle& bundle) { return plan_pass(bundle, options_); });
    if (progress_.done_before >= progress_.end) return report_;
    const bool resumes =
        store_.read([&](Bundle& bundle) { return bundle.state().next.chunk; }) != progress_.end ||
        progress_.left_alone > 0;
    SolidOrder order{
        chunks_, liveness, {progress_.done_before, progress_.end, progress_.cutoff, progress_.level}};
    for (uint64_t skipped = 0; skipped < progress_.left_alone && order.next(); ++skipped) {
    }
    std::optional<SolidOrder::Candidate> next = order.next();
    if (!next && !resumes) return report_;
    while (next) {
      Job job;
      const bool seems_incompressible = next->seems_incompressible();
      do {
        job.length += job.members.emplace_back(*next).length;
        next = order.next();
      } while (next && job.members.size() < max_container_chunks &&
               job.length + next->length <= frame_size_for(options_.level) &&
               next->seems_incompressible() == seems_incompressible);
      const size_t weight = job.length;
      queue_.submit(std::move(job), weight);
      if (next && is_out_of_time()) break;
    }
    queue_.drain();
    commit(next ? std::nullopt : std::optional{order.first_spared()}, resumes);
    return report_;
  }

 private:
  struct Job {
    std::vector<SolidOrder::Candidate> members;
    size_t length = 0;
    /// Members that could not be read are left out.
    size_t unreadable = 0;
    std::exception_ptr error;
    uint64_t stored = 0;
    /// Unset if the members are better left as they are.
    std::optional<Container> frame;
  };

  /// Leaves the members' bytes end to end.
  void read(Job& job, Buffer& plain) {
    plain.reserve(job.length);
    std::vector<ChunkRead> reads;
    reads.reserve(job.members.size());
    for (const SolidOrder::Candidate& member : job.members)
      reads.push_back({member.chunk, member.length, plain.extend(member.length)});
    chunks_.read(reads);
    plain.resize(0);
    size_t kept = 0;
    for (size_t at = 0; at < reads.size(); ++at) {
      if (reads[at].error) {
        job.error = reads[at].error;
        continue;
      }
      if (char* place = plain.extend(reads[at].length); place != reads[at].into)
        std::memmove(place, reads[at].into, reads[at].length);
      job.members[kept++] = job.members[at];
    }
    job.unreadable = reads.size() - kept;
    job.members.resize(kept);
  }

  void compress(Job& job) {
    thread_local Buffer plain;
    plain.resize(0);
    read(job, plain);
    if (job.members.empty()) return;
    std::vector<ChunkPlace> places;
    for (const SolidOrder::Candidate& member : job.members) {
      places.push_back({.length = member.length, .checksum = member.checksum});
      job.stored += member.stored;
    }
    // A frame makes reading slower, so it must save a tenth; one in place of a frame does not. Each chunk
    // also costs the log some bytes.
    constexpr uint64_t log_bytes_per_chunk = 12;
    const uint64_t most = job.stored - job.stored / (job.members[0].codec == Codec::solid ? 30 : 10);
    const auto size_at = [&](int level) {
      fill_solid_container(job.frame.emplace(), plain.view(), places, level);
      return job.frame->bytes.size() + log_bytes_per_chunk * places.size();
    };
    // The fastest level tells that at a fraction of the cost.
    const bool is_hopeless =
        job.stored > plain.size() / 10 * 9 && size_at(default_level) > job.stored - job.stored / 30;
    if (is_hopeless || size_at(options_.level) > most) job.frame.reset();
  }

  void take(Job& job) {
    observer_.advance(job.members.size(), job.length);
    if (job.error) observer_.damaged("", concat(message_of(job.error), "; sfcheck names its files"));
    const size_t left_alone = job.unreadable + (job.frame ? 0 : job.members.size());
    progress_.left_alone += left_alone;
    report_.chunks_left += left_alone;
    if (!job.frame) return;
    report_.chunks += job.members.size();
    report_.bytes_before += job.stored;
    report_.bytes_after += job.frame->bytes.size();
    if (!output_) return;
    const ChunkId first = first_chunk_of_provisional(frames_++);
    output_->add(*job.frame, first, {});
    data_.add_hooks(first, fingerprints_of(job.frame->table.chunks));
    for (size_t at = 0; at < job.members.size(); ++at) data_.replaced[job.members[at].chunk] = first + at;
    // Each commit passes over the whole bundle, so a large store gets larger ones.
    const uint64_t most_chunks = std::max<uint64_t>(250'000, progress_.end.value / 32);
    uncommitted_bytes_ += job.length;
    if (uncommitted_bytes_ >= 16 * KiB * most_chunks || data_.replaced.size() >= most_chunks)
      commit({}, false);
  }

  /// With `first_spared`, the pass has ended.
  void commit(std::optional<ChunkId> first_spared, bool has_resumed) {
    if (!output_ || !numbering_) return;
    data_.aggregates = output_->finish();
    data_.wait();
    writer_->commit("recompress", [&](Transaction& transaction) {
      if (!data_.aggregates.empty()) transaction.add(Feature{Feature::solid_frames, true});
      numbering_->begin(transaction, data_);
      Progress progress = progress_;
      // Unless others have written, all that is newer than the pass is its own frames.
      const bool is_all_done = first_spared == progress.end && !has_resumed && !writer_->last_rival();
      if (first_spared) progress = {progress.level, is_all_done ? transaction.next().chunk : *first_spared};
      transaction.add(Feature{Feature::recompression, false, encode(progress)});
    });
    data_ = {};
    uncommitted_bytes_ = 0;
  }

  Store& store_;
  Writer* writer_;
  RecompressOptions options_;
  Observer& observer_;
  Progress progress_;
  RecompressReport report_;
  ChunkReader chunks_;
  std::optional<AggregateWriter> output_;
  std::optional<ChunkNumbering> numbering_;
  NewData data_;
  uint64_t frames_ = 0;
  uint64_t uncommitted_bytes_ = 0;
  WorkerPool pool_;
  OrderedQueue<Job> queue_;
};

}  // namespace

RecompressReport recompress(Store& store, Writer* writer, const Liveness& liveness,
                            const CompactRequest& request, const std::function<bool()>& is_out_of_time,
                            Observer& observer) {
  return Recompression{store, writer, request, observer}.run(liveness, is_out_of_time);
}

}  // namespace sf
