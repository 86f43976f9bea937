#include "base/crew.hpp"

#include <chrono>
#include <system_error>
#include <thread>

#include "base/limits.hpp"
#include "base/per_process.hpp"

namespace sf {
namespace {

class Crew {
 public:
  struct Job {
    size_t count;
    size_t range_size;
    const std::function<void(size_t, size_t)>& work;
    std::atomic<size_t> next = 0;

    void help() {
      for (size_t first = 0; (first = next.fetch_add(range_size)) < count;)
        work(first, std::min(first + range_size, count));
    }
  };

  /// It is never destroyed, so its threads need no ending.
  Crew() {
    constexpr unsigned most_threads = 4;
    try {
      for (unsigned threads = 1; threads < std::min(usable_cores(), most_threads); ++threads)
        std::thread{[this] { stand_by(); }}.detach();
    } catch (const std::system_error&) {
      // Under a process limit, the threads that exist do the work.
      return;
    }
  }

  void run(Job& job) {
    if (is_busy_.exchange(true)) return job.help();
    job_ = &job;
    ++jobs_;
    jobs_.notify_all();
    job.help();
    job_ = nullptr;
    while (helping_ > 0) std::this_thread::yield();
    is_busy_ = false;
  }

 private:
  void stand_by() {
    // The next batch of a loop comes sooner than a sleeping thread wakes.
    constexpr std::chrono::microseconds time_awake{200};
    for (uint32_t seen = 0;;) {
      const auto sleep_at = std::chrono::steady_clock::now() + time_awake;
      while (jobs_ == seen && std::chrono::steady_clock::now() < sleep_at) std::this_thread::yield();
      jobs_.wait(seen);
      seen = jobs_;
      ++helping_;
      if (Job* job = job_) job->help();
      --helping_;
    }
  }

  std::atomic<bool> is_busy_ = false;
  std::atomic<Job*> job_ = nullptr;
  std::atomic<uint32_t> jobs_ = 0;
  std::atomic<int> helping_ = 0;
};

}  // namespace

void share_with_crew(size_t count, size_t range_size, const std::function<void(size_t, size_t)>& work) {
  Crew::Job job{count, range_size, work};
  if (count <= range_size || fork_depth() > 0) return job.help();
  static Crew& crew = *new Crew;
  crew.run(job);
}

}  // namespace sf
