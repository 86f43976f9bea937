#include "base/worker_pool.hpp"

#include <sched.h>
#include <sys/resource.h>

#include <algorithm>
#include <chrono>
#include <utility>

#include "base/limits.hpp"

namespace sf {
namespace {

constexpr unsigned threads_for_slow_io = 32;

/// Tells a task that slept on I/O from one that computed or was preempted.
class SleepMeter {
 public:
  bool mostly_slept() const {
    const rusage after = usage();
    const auto elapsed = std::chrono::steady_clock::now() - start_;
    const long sleeps = after.ru_nvcsw - before_.ru_nvcsw;
    return sleeps > 2 * (after.ru_nivcsw - before_.ru_nivcsw) && elapsed > std::chrono::milliseconds{1} &&
           2 * (thread_cpu_time() - cpu_start_) < elapsed;
  }

 private:
  static rusage usage() {
    rusage now{};
    ::getrusage(RUSAGE_THREAD, &now);
    return now;
  }

  rusage before_ = usage();
  std::chrono::nanoseconds cpu_start_ = thread_cpu_time();
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

}  // namespace

std::chrono::nanoseconds thread_cpu_time() {
  timespec time{};
  ::clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return std::chrono::seconds{time.tv_sec} + std::chrono::nanoseconds{time.tv_nsec};
}

WorkerPool::WorkerPool(unsigned threads, Caller caller)
    : caller_{caller}, cores_{threads != 0 ? threads : std::min(usable_cores(), most_cores_used)} {
  // A thread holds up to four descriptors, and half of the limit is left to the rest of the program.
  const auto affordable = static_cast<unsigned>(std::clamp<size_t>(descriptor_limit() / 8, 3, 1024) - 2);
  // Each also takes addresses for its stack and its buffers.
  constexpr size_t addresses_per_thread = size_t{64} << 20;
  const auto most = static_cast<unsigned>(std::clamp<size_t>(address_limit() / addresses_per_thread, cores_,
                                                             std::max(cores_, threads_for_slow_io)));
  limit_ = std::min(threads != 0 ? threads : most, affordable);
  wanted_ = cores_ = std::min(cores_, limit_);
}

WorkerPool::~WorkerPool() {
  {
    const std::lock_guard lock{mutex_};
    stopping_ = true;
  }
  wake_.notify_all();
  wake_spare_.notify_all();
  for (std::thread& thread : threads_) thread.join();
}

void WorkerPool::post(std::move_only_function<void()> task) {
  {
    const std::lock_guard lock{mutex_};
    tasks_.push_back(std::move(task));
    start_thread_if_useful();
  }
  wake_.notify_one();
}

void WorkerPool::start_thread_if_useful() {
  if (stopping_ || threads_.size() >= std::min<size_t>(wanted_, running_ + tasks_.size())) return;
  try {
    threads_.emplace_back([this, number = threads_.size()] { work(number); });
  } catch (const std::system_error&) {
    // Under a process limit, the threads that exist do the work.
    if (threads_.empty()) throw;
    limit_ = wanted_ = static_cast<unsigned>(threads_.size());
  }
}

void WorkerPool::work(size_t number) {
  // A policy that the user has chosen stays.
  if (const sched_param usual{}; caller_ == Caller::busy && ::sched_getscheduler(0) == SCHED_OTHER)
    ::sched_setscheduler(0, SCHED_BATCH, &usual);
  std::unique_lock lock{mutex_};
  for (;;) {
    while (!stopping_ && (tasks_.empty() || number >= wanted_)) {
      // Spare threads sleep apart. If all took turns, each would find its buffers out of the cache.
      if (number >= wanted_ && !tasks_.empty()) wake_.notify_one();
      (number < wanted_ ? wake_ : wake_spare_).wait(lock);
    }
    if (tasks_.empty()) return;
    std::move_only_function<void()> task = std::move(tasks_.front());
    tasks_.pop_front();
    ++running_;
    lock.unlock();
    const SleepMeter meter;
    std::exchange(task, nullptr)();
    const bool slept = meter.mostly_slept();
    lock.lock();
    --running_;
    if (slept) {
      wanted_ = std::min(wanted_.load() + 2, limit_);
      start_thread_if_useful();
      wake_spare_.notify_all();
    } else if (wanted_ > cores_) {
      --wanted_;
    }
  }
}

}  // namespace sf
