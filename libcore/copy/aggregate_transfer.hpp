#pragma once

#include "base/ordered_queue.hpp"
#include "content/aggregate_scan.hpp"
#include "content/liveness.hpp"

namespace sf {

/// Sends aggregates to a copy, and verifies those that it has already.
class AggregateTransfer {
 public:
  /// `state` is the source's, in a scope.
  AggregateTransfer(Store& source, Bundle& state, Storage& destination, unsigned threads, Observer& observer);

  enum class Step : uint8_t { send, verify };
  void add(const AggregateInfo& aggregate, Step step);
  void drain() { queue_.drain(); }

  const std::vector<AggregateInfo>& sent() const { return sent_; }
  /// What keeps the copy from being whole, each with its remedy.
  const std::vector<std::string>& faults() const { return faults_; }

 private:
  struct Job {
    AggregateContents contents;
    Step step = Step::send;
    AggregateFaults faults;
    /// Kept while it is not known whether its faults matter.
    std::unique_ptr<Upload> upload;
  };
  void work(Job& job);
  void publish(Job& job);
  void finish(Job& job);
  bool matters(const Job& job);

  Store& source_;
  Bundle& state_;
  Storage& destination_;
  Observer& observer_;
  ChunkReader chunks_;
  std::optional<Liveness> liveness_;
  std::vector<AggregateInfo> sent_;
  std::vector<std::string> faults_;
  WorkerPool pool_;
  OrderedQueue<Job> queue_;
};

}  // namespace sf
