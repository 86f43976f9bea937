#pragma once

#include "base/ids.hpp"
#include "io/lock.hpp"

namespace sf {

/// What one writer tells the others of its work, for as long as it lives. A claim only saves work: where it
/// does not reach another writer, as in a bucket, their commits still find the conflict.
class Claims {
 public:
  /// Claims that reach nobody.
  Claims() = default;
  /// Locks on the bytes of a file that all writers open.
  explicit Claims(File file);
  Claims(Claims&&) = default;
  // Closing would not do: a child of fork() may have the descriptor too.
  ~Claims() {
    if (file_) LockRange{0, 0}.unlock(file_);
  }

  /// The aggregate is new and not committed yet, or a commit to come will use its chunks.
  void claim(AggregateId id) { share(range_of(id)); }

  bool is_claimed_by_another(AggregateId id) const { return is_held_by_another(range_of(id)); }

  /// This writer frees space, and may give up the reserve for that.
  void claim_reserve() { share(reserve); }
  bool is_reserve_claimed_by_another() const { return is_held_by_another(reserve); }

  /// Waits until no other writer does the work of this name. Throws BusyError with `obstacle`.
  void take_turn(std::string_view work, const Patience& patience, const std::string& obstacle);

 private:
  /// No aggregate has the id 0.
  static constexpr LockRange reserve{0};
  static LockRange range_of(AggregateId id) { return {static_cast<int64_t>(id.value % (uint64_t{1} << 60))}; }
  void share(LockRange range);
  bool is_held_by_another(LockRange range) const { return file_ && range.holder(file_); }

  File file_;
};

}  // namespace sf
