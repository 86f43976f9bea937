#pragma once

#include <future>
#include <map>

#include "log/log.hpp"

namespace sf {

/// A bucket has no lock, so a transaction that takes long to build would lose to every small one. Its writer
/// asks the others to hold back, by an object among the segments, which they list anyway. That only saves
/// work: the conditional create still decides.
class Holds {
 public:
  Holds(Storage& storage, const Patience& patience) : storage_{storage}, patience_{patience} {}
  Holds(const Holds&) = delete;
  ~Holds();

  /// Asks until this object goes, and waits a moment for the commits that are under way.
  void ask();
  bool has_asked() const { return !ticket_.empty(); }
  /// Calls `catch_up` until no writer that asked earlier is left. Throws BusyError.
  void give_way(const std::function<LogEnd()>& catch_up);

 private:
  void renew();
  void remove(const std::string& name);
  bool must_wait_for(const std::string& name);

  Storage& storage_;
  Patience patience_;
  /// The start of this writer's names, which sorts by the time of asking.
  std::string ticket_;
  std::string name_;
  std::promise<void> done_;
  std::future<void> renewing_;
  std::map<std::string, std::chrono::steady_clock::time_point> first_seen_;
};

}  // namespace sf
