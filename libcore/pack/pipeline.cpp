#include "pack/pipeline.hpp"

#include "base/limits.hpp"
#include "pack/cutter.hpp"

namespace sf {
namespace {

/// With larger ones, the jobs under way no longer fit the processor's cache.
constexpr uint64_t job_bytes = 512 * KiB;
constexpr size_t most_job_files = 256;
constexpr size_t most_spare_jobs = 16;
/// Larger files are read by the adding thread, a piece at a time.
constexpr uint64_t largest_worker_read = 4 * MiB;
constexpr uint64_t largest_job = job_bytes + largest_worker_read;

}  // namespace

/// Appends a file's data to a job, and cuts it into pieces there.
class Pipeline::Cutting final : public ContentSink {
 public:
  /// With `streaming`, `job` is that pipeline's open job, which is passed on whenever it is full.
  Cutting(Job& job, PackItem& item, uint64_t small_file_limit, Pipeline* streaming)
      : job_{job},
        item_{item},
        small_file_limit_{small_file_limit},
        streaming_{streaming},
        uncut_{job.data.size()} {
    item_.first_piece = job_.pieces.size();
  }

  char* room(uint64_t offset, size_t length) override {
    const bool after_hole = offset != offset_ + (job_.data.size() - uncut_);
    cut(after_hole);
    if (after_hole) offset_ = offset;
    if (streaming_ != nullptr && uncut_ >= job_bytes && job_.pieces.size() > item_.first_piece) pass_on();
    return job_.data.extend(length);
  }

  void restart() override {
    job_.pieces.resize(item_.first_piece);
    if (std::exchange(passed_on_, false)) job_.items.push_back({.dropped = true});
    uncut_ = job_.data.size();
    offset_ = 0;
  }

  void finish() {
    if (item_.error || item_.is_being_written) restart();
    cut(true);
    item_.piece_count = job_.pieces.size() - item_.first_piece;
  }

 private:
  void cut(bool to_the_end) {
    const bool large = item_.change.entry.size >= small_file_limit_;
    if (!large && !to_the_end) return;
    while (job_.data.size() - uncut_ >= (to_the_end ? 1 : largest_cut)) {
      const std::string_view rest = job_.data.view().substr(uncut_);
      const size_t length = large ? next_cut(rest) : rest.size();
      job_.pieces.push_back(
          {.offset = offset_, .position = uncut_, .length = static_cast<uint32_t>(length), .large = large});
      uncut_ += length;
      offset_ += length;
    }
  }

  void pass_on() {
    job_.items.push_back({.previous = item_.previous,
                          .continues = true,
                          .first_piece = item_.first_piece,
                          .piece_count = job_.pieces.size() - item_.first_piece});
    Job full = streaming_->take_job();
    job_.data.append(full.data.view().substr(uncut_));
    try {
      // Hashing here, while the data is in the cache, is quicker than a turn behind the compressions.
      streaming_->reading_.drain_with(std::move(full));
    } catch (const Error&) {
      // Wrapped, so that a failure of the store is not taken for one of the source file.
      throw StoreFailure{std::current_exception()};
    }
    item_.first_piece = uncut_ = 0;
    passed_on_ = true;
  }

  Job& job_;
  PackItem& item_;
  uint64_t small_file_limit_;
  Pipeline* streaming_;
  size_t uncut_;
  uint64_t offset_ = 0;
  bool passed_on_ = false;

 public:
  struct StoreFailure : std::exception {
    explicit StoreFailure(std::exception_ptr thrown) { cause = std::move(thrown); }
    std::exception_ptr cause;
  };
};

Pipeline::Pipeline(Store& store, Writer* writer, WorkerPool& pool, const ContentOptions& options,
                   bool leave_open_files, Done done)
    : small_file_limit_{options.small_file_limit},
      leave_open_files_{leave_open_files},
      done_{std::move(done)},
      placer_{store, writer, pool, options},
      verifying_{pool, (4 + 2 * pool.cores()) * MiB,
                 [this](Job& job) { placer_.compare(job.pieces, job.data.view(), job.reused); },
                 [this](Job& job) { deliver(job); }},
      reading_{pool, (10 + 2 * pool.cores()) * MiB, [this](Job& job) { read_and_hash(job); },
               [this](Job& job) { place(job); }} {}

Pipeline::~Pipeline() = default;

void Pipeline::add(PackItem&& item) {
  const uint64_t size = item.source.directory && item.change.entry.is_file() ? item.change.entry.size : 0;
  if (size <= largest_worker_read) return push(std::move(item), size);
  add_streamed(std::move(item), [&](PackItem& large, ContentSink& sink) {
    read_source(large, directories_, sink, leave_open_files_);
  });
}

void Pipeline::add_streamed(PackItem&& item, const std::function<void(PackItem&, ContentSink&)>& produce) {
  Cutting sink{open_, item, small_file_limit_, this};
  try {
    produce(item, sink);
  } catch (const Cutting::StoreFailure& failure) {
    std::rethrow_exception(failure.cause);
  }
  sink.finish();
  item.source = {};
  push(std::move(item), 0);
}

void Pipeline::push(PackItem&& item, uint64_t bytes_to_read) {
  open_.weight += bytes_to_read + sizeof item + 2 * item.change.entry.path.size() +
                  item.change.entry.attributes.xattrs.size();
  open_.items.push_back(std::move(item));
  if (open_.items.size() >= job_files_ || open_.weight + open_.data.size() >= job_bytes) submit();
}

Pipeline::Job Pipeline::take_job() {
  Job job = std::exchange(open_, {});
  if (!spare_.empty()) {
    open_ = std::move(spare_.back());
    spare_.pop_back();
  }
  job.weight += job.data.size();
  return job;
}

void Pipeline::submit() {
  job_files_ = std::min(job_files_ + 8, most_job_files);
  Job job = take_job();
  const uint64_t weight = job.weight;
  reading_.submit(std::move(job), weight);
}

void Pipeline::drain() {
  reading_.drain_with(std::exchange(open_, {}));
  verifying_.drain();
}

void Pipeline::read_and_hash(Job& job) const {
  DirectoryCache directories{DirectoryCache::for_a_batch};
  // A buffer that has to grow starts on fresh pages, so one that is well filled gets room for any later job.
  const bool is_well_filled = job.weight > job_bytes / 2;
  job.data.reserve(std::max(
      job.weight, is_well_filled ? affordable_room(most_spare_jobs * largest_job) / most_spare_jobs : 0));
  for (PackItem& item : job.items) {
    if (!item.source.directory) continue;
    Cutting sink{job, item, small_file_limit_, nullptr};
    read_source(item, directories, sink, leave_open_files_);
    sink.finish();
  }
  for (Piece& piece : job.pieces) piece.checksum = checksum_of(job.data.view(piece.position, piece.length));
}

void Pipeline::place(Job& job) {
  for (const PackItem& item : job.items) placer_.try_previous(item.previous, job.pieces_of(item));
  job.reused = placer_.place(job.pieces, job.data.view());
  if (job.reused.empty() && verifying_.empty()) return deliver(job);
  const uint64_t weight = job.weight;
  verifying_.submit(std::move(job), weight);
}

void Pipeline::deliver(Job& job) {
  placer_.settle(job.pieces, job.data.view(), job.reused);
  for (PackItem& item : job.items) {
    for (const Piece& piece : job.pieces_of(item))
      extents_.push_back({piece.offset, piece.length, piece.chunk});
    item.change.extents.swap(extents_);
    if (!item.dropped) done_(item);
    item.change.extents.swap(extents_);
    if (!item.continues) extents_.clear();
  }
  if (spare_.size() >= most_spare_jobs || job.data.size() > largest_job) return;
  job.items.clear();
  job.pieces.clear();
  job.data.resize(0);
  job.weight = 0;
  spare_.push_back(std::move(job));
}

}  // namespace sf
