#include "io/mapping.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <csignal>

namespace sf {
namespace {

std::atomic<Mapping::Watch*> watches;
struct sigaction earlier_action;
const uintptr_t memory_page_size = ::sysconf(_SC_PAGESIZE);

void on_bus_error(int signal, siginfo_t* fault, void* /*context*/) {
  const auto address = reinterpret_cast<uintptr_t>(fault->si_addr);
  for (Mapping::Watch* watch = fault->si_code > 0 ? watches.load() : nullptr; watch != nullptr;
       watch = watch->next) {
    if (address < watch->first || address >= watch->end) continue;
    watch->has_failed = true;
    void* page = static_cast<char*>(fault->si_addr) - address % memory_page_size;
    if (::mmap(page, memory_page_size, PROT_READ, MAP_FIXED | MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) !=
        MAP_FAILED)
      return;
  }
  // It is not ours. A fault comes again by itself, and a signal that was sent must be sent again.
  // The earlier handler may pass it back, which must then end the process.
  const struct sigaction earlier = std::exchange(earlier_action, {});
  ::sigaction(signal, &earlier, nullptr);
  if (fault->si_code <= 0) ::raise(signal);
}

Mapping::Watch* take_watch() {
  Mapping::keep_guarded();
  for (Mapping::Watch* watch = watches; watch != nullptr; watch = watch->next) {
    if (!watch->is_taken.exchange(true)) return watch;
  }
  auto* watch = new Mapping::Watch{.next = watches};
  while (!watches.compare_exchange_weak(watch->next, watch)) {
  }
  return watch;
}

}  // namespace

void Mapping::keep_guarded() {
  struct sigaction action{};
  action.sa_sigaction = on_bus_error;
  action.sa_flags = SA_SIGINFO;
  if (struct sigaction before{};
      ::sigaction(SIGBUS, &action, &before) == 0 && before.sa_sigaction != on_bus_error)
    earlier_action = before;
}

Mapping::Mapping(const File& file, size_t length) : watch_{take_watch()} {
  watch_->has_failed = false;
  void* start = ::mmap(nullptr, length, PROT_READ, MAP_SHARED, file.descriptor(), 0);
  if (start == MAP_FAILED) return;
  bytes_ = {static_cast<const char*>(start), length};
  watch_->first = reinterpret_cast<uintptr_t>(start);
  watch_->end = watch_->first + length;
}

Mapping::~Mapping() {
  watch_->end = 0;
  if (!bytes_.empty()) ::munmap(const_cast<char*>(bytes_.data()), bytes_.size());
  watch_->is_taken = false;
}

}  // namespace sf
