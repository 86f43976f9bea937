#include "io/output.hpp"

#include <unistd.h>

namespace sf {

Output::Output(File file) : file_{std::move(file)}, terminal_{::isatty(file_.descriptor()) == 1} {}

void Output::write_zeros(uint64_t count) {
  while (count > 0) {
    const size_t now = std::min<uint64_t>(count, capacity);
    buffer_.append(now, '\0');
    count -= now;
    flush_if_full();
  }
}

void Output::write_through(std::string_view bytes) {
  flush();
  file_.write(bytes);
}

void Output::flush() {
  file_.write(buffer_);
  buffer_.clear();
}

}  // namespace sf
