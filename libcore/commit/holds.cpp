#include "commit/holds.hpp"

#include <thread>

#include "base/entry_path.hpp"

namespace sf {
namespace {

// A hold gets a new name this often, so one that keeps its name has lost its writer.
constexpr std::chrono::seconds time_between_renewals{2};
constexpr std::chrono::seconds longest_silence{6};

}  // namespace

Holds::~Holds() {
  if (!renewing_.valid()) return;
  done_.set_value();
  renewing_.wait();
  remove(name_);
}

void Holds::remove(const std::string& name) {
  try {
    if (!name.empty()) storage_.remove(join_path(segments_folder, name));
  } catch (const Error&) {
    // It runs out by itself.
    return;
  }
}

void Holds::renew() {
  const std::string name = concat(ticket_, '-', Timestamp::now().seconds);
  storage_.upload()->replace(join_path(segments_folder, name));
  if (name != name_) remove(std::exchange(name_, name));
}

void Holds::ask() {
  if (has_asked()) return;
  ticket_ =
      concat(hold_prefix, zero_padded(Timestamp::now().seconds, 12), '-', to_hex(bytes_of(random_number())));
  const auto start = std::chrono::steady_clock::now();
  renew();
  renewing_ = std::async(std::launch::async, [this, done = done_.get_future()] {
    while (done.wait_for(time_between_renewals) == std::future_status::timeout) renew();
  });
  constexpr int requests_of_a_commit = 6;
  std::this_thread::sleep_for(std::min<std::chrono::nanoseconds>(
      requests_of_a_commit * (std::chrono::steady_clock::now() - start), time_between_renewals));
}

bool Holds::must_wait_for(const std::string& name) {
  if (has_asked() && name >= ticket_) return false;
  // This is for writers that may not delete. Signed requests keep clocks within a quarter of an hour.
  constexpr int64_t hour = 3600;
  int64_t renewed = 0;
  const bool is_recent =
      parse_number(name.substr(name.rfind('-') + 1), renewed) && renewed > Timestamp::now().seconds - hour;
  const auto now = std::chrono::steady_clock::now();
  if (is_recent && now - first_seen_.try_emplace(name, now).first->second < longest_silence) return true;
  remove(name);
  return false;
}

void Holds::give_way(const std::function<LogEnd()>& catch_up) {
  std::chrono::milliseconds pause{0};
  const auto is_free = [&] {
    std::this_thread::sleep_for(pause);
    pause = std::min(2 * pause + std::chrono::milliseconds{50}, std::chrono::milliseconds{800});
    return std::ranges::count_if(catch_up().holds,
                                 [&](const std::string& name) { return must_wait_for(name); }) == 0;
  };
  wait_until(is_free, patience_, [&] {
    return concat(storage_.location(), ": another writer holds the store for a large commit");
  });
}

}  // namespace sf
