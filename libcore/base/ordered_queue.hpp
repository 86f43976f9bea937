#pragma once

#include <atomic>
#include <chrono>
#include <future>
#include <memory>

#include "base/worker_pool.hpp"

namespace sf {

/// A pipeline stage. Jobs run in parallel, and are finished in order on the thread that submits them.
/// Declare it after everything that its jobs use: the destructor waits for those that are running.
template <class Job>
class OrderedQueue {
 public:
  using Step = std::function<void(Job&)>;

  /// `budget` bounds the summed weight of the jobs that are not finished.
  OrderedQueue(WorkerPool& pool, size_t budget, Step work, Step finish)
      : pool_{pool}, budget_{budget}, work_{std::move(work)}, finish_{std::move(finish)} {}

  ~OrderedQueue() {
    abandoned_ = true;
    for (Slot& slot : slots_) slot.done.wait();
  }

  void submit(Job job, size_t weight) {
    while (!slots_.empty() && (weight_ + weight > budget_ || is_long_enough() || oldest_is_done()))
      finish_oldest();
    auto owned = std::make_unique<Job>(std::move(job));
    std::packaged_task<void()> task{[this, job = owned.get()] {
      if (!abandoned_) work_(*job);
    }};
    std::future<void> done = task.get_future();
    pool_.post(std::move(task));
    slots_.push_back({std::move(owned), weight, std::move(done)});
    weight_ += weight;
  }

  bool empty() const { return slots_.empty(); }

  void drain() {
    while (!slots_.empty()) finish_oldest();
  }

  /// Does a last job on this thread, which spares a short run its threads, and finishes all.
  void drain_with(Job job) {
    work_(job);
    drain();
    finish_(job);
  }

 private:
  struct Slot {
    std::unique_ptr<Job> job;
    size_t weight;
    std::future<void> done;
  };

  // A longer queue than the threads need only lets its data fall out of the processor's caches. But behind a
  // large job, the other threads need as much to do.
  bool is_long_enough() const {
    return slots_.size() >= 2 * pool_.active_threads() + 2 && weight_ >= 2 * slots_.front().weight;
  }

  bool oldest_is_done() const {
    return slots_.front().done.wait_for(std::chrono::seconds{0}) == std::future_status::ready;
  }

  void finish_oldest() {
    Slot slot = std::move(slots_.front());
    slots_.pop_front();
    weight_ -= slot.weight;
    slot.done.get();
    finish_(*slot.job);
  }

  WorkerPool& pool_;
  size_t budget_;
  Step work_;
  Step finish_;
  std::deque<Slot> slots_;
  size_t weight_ = 0;
  std::atomic<bool> abandoned_ = false;
};

}  // namespace sf
