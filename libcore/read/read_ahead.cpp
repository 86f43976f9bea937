#include "read/read_ahead.hpp"

#include <ranges>

#include "base/limits.hpp"

namespace sf {
namespace {

constexpr uint64_t largest_whole_range = 16 * MiB;
constexpr uint64_t largest_spare = 2 * largest_whole_range;
constexpr uint64_t largest_usual_job = 4 * MiB;
constexpr uint64_t bytes_per_part = sizeof(Part) + 64;

}  // namespace

ReadAhead::ReadAhead(const Reader& reader, WorkerPool& pool, Handlers handlers)
    : reader_{reader},
      handlers_{std::move(handlers)},
      job_files_{std::min<size_t>(reader.store().is_remote() ? 4096 : 128, handlers_.files_per_job)},
      job_bytes_{reader.store().is_remote() ? 8 * MiB : MiB},
      budget_{reader.store().is_remote() ? 96 * MiB : (24 + 4 * pool.cores()) * MiB},
      frame_bytes_before_{reader.chunks().frame_bytes_decoded()},
      queue_{pool, budget_,
             [this](Job& job) {
               reader_.read_many(job.parts, job.buffer, mapped_);
               if (handlers_.in_parallel) handlers_.in_parallel(job.parts);
             },
             [this](Job& job) { deliver(job); }} {}

void ReadAhead::add(Entry entry, ByteRange range, const CompactPlace& place) {
  if (entry.chunk && entry.size > max_chunk_size)
    return add_failure(std::move(entry.path),
                       std::make_exception_ptr(DamageError{"the bundle gives it an impossible size"}));
  const uint64_t size = entry.is_file() ? entry.size : 0;
  const uint64_t first = std::min(range.offset, size);
  const uint64_t end = first + std::min(range.length, size - first);
  const bool may_have_holes = handlers_.wants_holes && !entry.chunk && !entry.attributes.origin;
  const bool is_whole = end - first <= largest_whole_range;
  // In parts, all threads share it, and it needs no large buffer. But a parallel step wants it in one.
  const bool is_held = is_whole && !handlers_.in_parallel;
  const bool is_worth_sharing = is_held && entry.extents && end - first > largest_usual_job / 2;
  if (first == end || (is_whole && !may_have_holes && !is_worth_sharing)) {
    return add_part({.entry = std::move(entry), .offset = first, .length = end - first, .place = place});
  }
  uint64_t reached = first;
  const auto add_range = [&](uint64_t offset, uint64_t length, bool hole) {
    reached = offset + length;
    add_part({.entry = entry,
              .offset = offset,
              .length = length,
              .first = offset == first,
              .last = reached == end,
              .hole = hole,
              .is_held = is_held});
  };
  const auto add_error = [&] {
    if (reached != end)
      add_part({.entry = entry,
                .offset = reached,
                .first = reached == first,
                .is_held = is_held,
                .error = std::current_exception()});
  };
  try {
    constexpr uint64_t hole_worth_a_part = 256 * KiB;
    reader_.split(entry, first, end, add_range, handlers_.wants_holes ? 1 : hole_worth_a_part);
  } catch (const DamageError&) {
    add_error();
  } catch (const ExpiredError&) {
    add_error();
  }
}

void ReadAhead::add_failure(std::string path, std::exception_ptr error) {
  add_part({.entry = {.path = std::move(path)}, .error = std::move(error)});
}

void ReadAhead::add_part(Part part) {
  open_bytes_ += (part.hole ? 0 : part.length) + part.entry.path.size() + bytes_per_part;
  part.serial = part.first ? ++serial_ : serial_;
  // Earlier jobs wait for this part, and must not wait for the next range too.
  const bool ends_wait = part.is_held && part.last && !(open_.parts.empty() ? part : open_.parts[0]).first;
  open_.parts.push_back(std::move(part));
  if (open_.parts.size() < job_files_ && open_bytes_ < job_bytes_ && !ends_wait) return;
  // Small jobs first, so that a short list is spread over the threads too.
  job_files_ = std::max(job_files_, std::min(2 * job_files_, handlers_.files_per_job));
  const uint64_t bytes = open_bytes_;
  queue_.submit(take_job(), std::min(bytes, budget_ / 2));
  adapt_to_frames(bytes);
}

// A job reads in storage order. So where a list leaps between solid frames, larger jobs decode each fewer
// times.
void ReadAhead::adapt_to_frames(uint64_t job_bytes) {
  constexpr uint64_t largest_job = 96 * MiB;
  constexpr uint64_t worth_judging = 256 * MiB;
  bytes_asked_ += job_bytes;
  const uint64_t decoded = reader_.chunks().frame_bytes_decoded() - frame_bytes_before_;
  if (decoded < worth_judging) return;
  if (const uint64_t waste = decoded / std::exchange(bytes_asked_, 0); waste >= 4) {
    job_bytes_ = std::min(job_bytes_ * waste, largest_job);
    job_files_ = SIZE_MAX / 2;
  }
  frame_bytes_before_ += decoded;
}

ReadAhead::Job ReadAhead::take_job() {
  Job job = std::exchange(open_, {});
  if (std::exchange(open_bytes_, 0) > largest_usual_job) {
    if (!large_spare_.empty()) {
      job.buffer = std::move(large_spare_.back());
      large_spare_.pop_back();
    }
    // Pages cost nothing until they are used, and a buffer that has to grow starts on fresh ones.
    job.buffer.reserve(affordable_room(largest_spare));
  }
  if (!spare_.empty()) {
    open_ = std::move(spare_.back());
    spare_.pop_back();
  }
  return job;
}

void ReadAhead::deliver(Job& job) {
  const bool must_wait = !job.parts.empty() && job.parts.back().is_held && !job.parts.back().last;
  held_.push_back(std::move(job));
  if (must_wait) return;
  std::vector<Job> jobs = std::exchange(held_, {});
  auto parts = jobs | std::views::transform(&Job::parts) | std::views::join;
  Part* start = nullptr;
  for (Part& part : parts) {
    if (part.first) start = &part;
    if (part.is_held && part.error && start != nullptr && !start->error) start->error = part.error;
  }
  for (Part& part : parts) {
    if (dropping_ && !part.first) continue;
    dropping_ = part.error != nullptr;
    handlers_.in_order(part);
  }
  if (handlers_.before_reuse) handlers_.before_reuse();
  for (Job& done : jobs) recycle(done);
}

void ReadAhead::recycle(Job& job) {
  // Memory that is used again costs no page faults.
  job.parts.clear();
  const size_t size = job.buffer.size();
  job.buffer.resize(0);
  if (size <= largest_usual_job) {
    if (spare_.size() < 16) spare_.push_back(std::move(job));
  } else if (size <= largest_spare && large_spare_.size() < 3) {
    large_spare_.push_back(std::move(job.buffer));
  }
}

void ReadAhead::drain() {
  queue_.drain_with(take_job());
}

}  // namespace sf
