#pragma once

#include <sys/mman.h>
#include <unistd.h>

#include "io/file.hpp"

namespace sf::fuzz {

inline File file_of(std::string_view bytes) {
  File file{::memfd_create("input", 0), "input"};
  file.write_at(0, bytes);
  return file;
}

/// A property that the input has broken.
inline void require(bool holds) {
  if (!holds) std::abort();
}

/// Each target defines this. It may throw Error, and nothing else.
void take(std::string_view input);

}  // namespace sf::fuzz

// NOLINTNEXTLINE(misc-definitions-in-headers): each target is one file.
extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  try {
    sf::fuzz::take({data, size});
  } catch (const sf::Error&) {
    return 0;
  }
  return 0;
}
