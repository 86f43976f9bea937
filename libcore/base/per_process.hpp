#pragma once

#include <atomic>
#include <cstdint>
#include <memory>

namespace sf {

/// How many forks lie between the first process that asked and this one.
uint64_t fork_depth();

/// An object that each process makes for itself. A child of fork() must neither use nor destroy its parent's,
/// whose threads it lacks and whose locks and sockets it shares.
template <class Object>
class PerProcess {
 public:
  PerProcess() = default;
  PerProcess(const PerProcess&) = delete;
  ~PerProcess() {
    if (const Slot* slot = slot_; slot != nullptr && slot->depth == fork_depth()) delete slot;
  }

  /// Null if this process has made none.
  Object* find() const {
    Slot* slot = slot_;
    return slot != nullptr && slot->depth == fork_depth() ? slot->object.get() : nullptr;
  }

  /// Safe to use from several threads, of which more than one may call `make`.
  template <class Make>
  Object& get(Make make) {
    Slot* known = slot_;
    if (known != nullptr && known->depth == fork_depth()) return *known->object;
    auto made = std::make_unique<Slot>(Slot{fork_depth(), make()});
    return *(slot_.compare_exchange_strong(known, made.get()) ? made.release() : known)->object;
  }

 private:
  struct Slot {
    uint64_t depth;
    std::unique_ptr<Object> object;
  };
  std::atomic<Slot*> slot_ = nullptr;
};

}  // namespace sf
