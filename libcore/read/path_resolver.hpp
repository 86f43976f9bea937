#pragma once

#include "base/ordered_queue.hpp"
#include "tree/version.hpp"

namespace sf {

/// Looks paths up in parallel, and answers in the order asked.
class PathResolver {
 public:
  struct Answer {
    std::string given;
    std::optional<Entry> entry;
    std::exception_ptr malformed;  ///< why `given` is no path, if it is none

    /// Why there is no entry.
    std::exception_ptr error() const {
      return malformed ? malformed : std::make_exception_ptr(no_such_entry());
    }
  };
  PathResolver(const Version& version, WorkerPool& pool, std::function<void(Answer&)> answer);

  void add(std::string given, std::exception_ptr malformed = nullptr);
  void drain();

 private:
  using Job = std::vector<Answer>;
  void look_up(Job& job) const;

  Version version_;
  Job open_;
  size_t open_bytes_ = 0;
  size_t job_size_ = 128;
  size_t submitted_ = 0;
  OrderedQueue<Job> queue_;
};

}  // namespace sf
