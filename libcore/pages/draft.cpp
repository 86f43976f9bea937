#include "pages/draft.hpp"

#include <ranges>

#include "base/coding.hpp"

namespace sf {
namespace {

constexpr size_t longest_run = MiB;

}  // namespace

std::vector<uint64_t> Draft::changed_pages() const {
  const auto numbers = std::views::keys(pages_);
  return {numbers.begin(), numbers.end()};
}

bool Draft::read(uint64_t page, char* into) {
  const auto found = pages_.find(page);
  if (found == pages_.end()) return false;
  if (found->second != spilled) {
    memory_.view(found->second, page_size_).copy(into, page_size_);
    return true;
  }
  finish_spill();
  if (const File& file = spill_file_(); file.read_at(page * page_size_, into, page_size_) != page_size_)
    throw IoError{"read", file.name(), EIO};
  return true;
}

void Draft::write(uint64_t page, std::string_view bytes) {
  if (memory_.size() >= budget_) spill();
  keep(page, bytes);
}

void Draft::keep(uint64_t page, std::string_view bytes) {
  size_t& place = pages_.try_emplace(page, spilled).first->second;
  if (place == spilled) {
    place = memory_.size();
    memory_.extend(page_size_);
    in_memory_.push_back(page);
  }
  bytes.copy(memory_.data() + place, page_size_);
  size_ = std::max(size_, (page + 1) * page_size_);
}

void Draft::truncate(uint64_t size) {
  size_ = size;
  pages_.erase(pages_.lower_bound(size / page_size_), pages_.end());
}

void Draft::finish_spill() {
  try {
    if (spilling_.valid()) spilling_.get();
  } catch (const IoError&) {
    for (size_t at = leaving_pages_.size(); at-- > 0;) {
      const auto found = pages_.find(leaving_pages_[at]);
      if (found != pages_.end() && found->second == spilled)
        keep(found->first, leaving_.view(at * page_size_, page_size_));
    }
    throw;
  }
}

void Draft::spill() {
  const File& file = spill_file_();
  finish_spill();
  for (const uint64_t page : in_memory_) {
    if (const auto found = pages_.find(page); found != pages_.end()) found->second = spilled;
  }
  std::swap(memory_, leaving_);
  leaving_pages_ = std::exchange(in_memory_, {});
  memory_.resize(0);
  // Under a process limit, it is written when it is waited for.
  spilling_ = std::async(std::launch::async | std::launch::deferred, [this, &file, &pages = leaving_pages_] {
    for (size_t first = 0, at = 1; at <= pages.size(); ++at) {
      if (at < pages.size() && pages[at] == pages[at - 1] + 1) continue;
      disk_.write(file, pages[first] * page_size_,
                  leaving_.view(first * page_size_, (at - first) * page_size_));
      first = at;
    }
  });
}

void Draft::visit_runs(uint64_t first, const std::function<void(uint64_t, std::string_view)>& visit) {
  Buffer run;
  for (auto at = pages_.lower_bound(first); at != pages_.end();) {
    const uint64_t start = at->first;
    run.resize(0);
    for (; at != pages_.end() && at->first == start + run.size() / page_size_ && run.size() < longest_run;
         ++at)
      read(at->first, run.extend(page_size_));
    visit(start * page_size_, run.view());
  }
}

void Draft::complete(const std::function<void(uint64_t, char*, size_t)>& read_unchanged) {
  spill();
  finish_spill();
  const File& file = spill_file_();
  Buffer run;
  uint64_t reached = 0;
  const auto fill_until = [&](uint64_t end) {
    for (; reached < end; reached += run.size()) {
      run.resize(std::min<uint64_t>(end - reached, longest_run));
      read_unchanged(reached, run.data(), run.size());
      disk_.write(file, reached, run.view());
    }
  };
  for (const uint64_t page : std::views::keys(pages_)) {
    fill_until(page * page_size_);
    reached += page_size_;
  }
  fill_until(size_);
  file.truncate(size_);
}

}  // namespace sf
