#pragma once

namespace sf {

/// Asks the processor for the cache line at `address`.
inline void prefetch_line(const void* address) {
  __builtin_prefetch(address);
  // GCC drops the calls of a function that does nothing but prefetch.
  asm volatile("");
}

}  // namespace sf
