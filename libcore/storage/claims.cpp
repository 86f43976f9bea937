#include "storage/claims.hpp"

#include "base/hash.hpp"

namespace sf {

Claims::Claims(File file) {
  try {
    reserve.holder(file);
    file_ = std::move(file);
  } catch (const IoError& error) {
    if (error.code != ENOSYS && error.code != EOPNOTSUPP) throw;
  }
}

void Claims::share(LockRange range) {
  if (file_) range.try_lock(file_, LockRange::Mode::shared);
}

void Claims::take_turn(std::string_view work, const Patience& patience, const std::string& obstacle) {
  if (!file_) return;
  constexpr int64_t first_turn = int64_t{1} << 61;
  const SignedLock turn{first_turn + checksum_of(work) * SignedLock::longest};
  wait_until([&] { return turn.try_lock(file_); }, patience,
             [&] {
               const auto holder = turn.holder(file_);
               return obstacle + (holder ? describe_holder(holder->process) : "");
             });
}

}  // namespace sf
