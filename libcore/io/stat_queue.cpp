#include "io/stat_queue.hpp"

#include <algorithm>

#include "io/metadata.hpp"

namespace sf {
namespace {

void look_at(std::vector<StatQueue::Item>& items, StatQueue::Depth depth) {
  DirectoryCache directories{DirectoryCache::for_a_batch};
  for (StatQueue::Item& item : items) {
    try {
      const File& directory = directories.open(item.source.directory);
      using enum StatQueue::Depth;
      item.status = depth == all_metadata ? identify(directory, item.source.name, item.identity)
                                          : status_at(directory, item.source.name);
      item.is_whole = depth == all_metadata || (depth == whole_links && S_ISLNK(item.status.st_mode));
      if (!item.is_whole) continue;
      if (S_ISLNK(item.status.st_mode)) item.target = read_link(directory, item.source.name);
      item.xattrs = read_xattrs(directory, item.source.name);
    } catch (const IoError&) {
      item.error = std::current_exception();
    }
  }
}

}  // namespace

StatQueue::StatQueue(WorkerPool& pool, Depth depth, std::function<void(Item&)> visit)
    : queue_{pool, 48, [depth](Job& job) { look_at(job, depth); },
             [visit = std::move(visit)](Job& job) { std::ranges::for_each(job, visit); }} {}

void StatQueue::add(SourceName&& source, std::string&& path) {
  const bool is_long = path.size() > 4 * KiB;
  open_.emplace_back(std::move(source), std::move(path));
  if (open_.size() < (is_long ? 16 : job_size_)) return;
  job_size_ = std::min<size_t>(job_size_ + 8, 256);
  queue_.submit(std::exchange(open_, {}), 1);
  open_.reserve(job_size_);
}

}  // namespace sf
