#pragma once

#include "base/ordered_queue.hpp"
#include "io/tree_walker.hpp"

namespace sf {

/// Looks at names on disk in parallel, and hands them over in order.
class StatQueue {
 public:
  enum class Depth : uint8_t {
    status,
    /// Also a symlink's target and xattrs, for a first pack, which needs them all.
    whole_links,
    all_metadata
  };
  struct Item {
    SourceName source;
    std::string path;
    struct stat status{};
    std::exception_ptr error;
    /// Only for Depth::all_metadata.
    uint64_t identity = 0;
    /// Whether the next two have been read.
    bool is_whole = false;
    std::string target;
    std::string xattrs;
  };
  StatQueue(WorkerPool& pool, Depth depth, std::function<void(Item&)> visit);

  void add(SourceName&& source, std::string&& path);
  void drain() { queue_.drain_with(std::exchange(open_, {})); }

 private:
  using Job = std::vector<Item>;

  Job open_;
  size_t job_size_ = 16;
  OrderedQueue<Job> queue_;
};

}  // namespace sf
