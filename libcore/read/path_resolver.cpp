#include "read/path_resolver.hpp"

#include <ranges>

namespace sf {

PathResolver::PathResolver(const Version& version, WorkerPool& pool, std::function<void(Answer&)> answer)
    : version_{version},
      queue_{pool, 6 * MiB * (1 + pool.cores()), [this](Job& job) { look_up(job); },
             [answer = std::move(answer)](Job& job) { std::ranges::for_each(job, answer); }} {}

void PathResolver::add(std::string given, std::exception_ptr malformed) {
  open_bytes_ += sizeof(Answer) + 2 * given.size();
  open_.push_back({std::move(given), std::nullopt, std::move(malformed)});
  if (open_.size() < job_size_ && open_bytes_ < 6 * MiB) return;
  // Larger jobs share more pages of the index, but take more memory, so they grow with the list.
  submitted_ += open_.size();
  job_size_ = std::clamp<size_t>(submitted_ / 16, std::min<size_t>(2 * job_size_, 1024), 16384);
  queue_.submit(std::exchange(open_, {}), std::exchange(open_bytes_, 0));
  open_.reserve(job_size_);
}

void PathResolver::drain() {
  open_bytes_ = 0;
  queue_.drain_with(std::exchange(open_, {}));
}

void PathResolver::look_up(Job& job) const {
  if (job.empty()) return;
  // In key order, neighbours share the upper pages of the index.
  std::vector<std::pair<std::string_view, Answer*>> sorted;
  for (Answer& answer : job) {
    if (!answer.malformed) sorted.emplace_back(answer.given, &answer);
  }
  std::ranges::sort(sorted, {}, &std::pair<std::string_view, Answer*>::first);
  version_.store().read([&](Bundle& bundle) {
    for (Answer* answer : sorted | std::views::values) {
      try {
        answer->entry = is_normal_path(answer->given)
                            ? version_.find_in(bundle, answer->given)
                            : version_.find_in(bundle, EntryPath::parse(answer->given).str());
      } catch (const PathError&) {
        answer->malformed = std::current_exception();
      }
    }
  });
}

}  // namespace sf
