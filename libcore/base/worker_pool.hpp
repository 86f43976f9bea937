#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

namespace sf {

/// Runs tasks on one thread a core, and on more while tasks sleep on a disk or a network.
class WorkerPool {
 public:
  /// With `busy`, workers run as SCHED_BATCH, so that waking one does not preempt the thread that feeds them.
  enum class Caller : uint8_t { waiting, busy };
  /// `threads` fixes the number; 0 lets it adapt.
  explicit WorkerPool(unsigned threads, Caller caller = Caller::waiting);
  ~WorkerPool();

  /// `task` must not throw.
  void post(std::move_only_function<void()> task);
  unsigned cores() const { return cores_; }
  unsigned active_threads() const { return wanted_; }

 private:
  void work(size_t number);
  void start_thread_if_useful();

  Caller caller_;
  unsigned cores_;
  unsigned limit_;
  std::atomic<unsigned> wanted_;
  unsigned running_ = 0;
  bool stopping_ = false;
  std::mutex mutex_;
  std::condition_variable wake_;
  std::condition_variable wake_spare_;
  std::deque<std::move_only_function<void()>> tasks_;
  std::vector<std::thread> threads_;
};

/// The processor time that the calling thread has used.
std::chrono::nanoseconds thread_cpu_time();

}  // namespace sf
