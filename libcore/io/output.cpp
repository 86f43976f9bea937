#include "io/output.hpp"

#include <fcntl.h>
#include <unistd.h>

namespace sf {

Output::Output(File file) : file_{std::move(file)}, terminal_{::isatty(file_.descriptor()) == 1} {}

void Output::widen_pipe() {
  // That costs both ends fewer turns. It waits for much output, since a user's pipes share a quota.
  if (!std::exchange(is_widened_, true)) ::fcntl(file_.descriptor(), F_SETPIPE_SZ, MiB);
}

void Output::write_zeros(uint64_t count) {
  while (count > 0) {
    const size_t now = std::min<uint64_t>(count, capacity);
    buffer_.append(now, '\0');
    count -= now;
    flush_if_full();
  }
}

void Output::write_through(std::string_view bytes) {
  widen_pipe();
  const size_t fill = (block - buffer_.size() % block) % block;
  buffer_ += bytes.substr(0, fill);
  flush();
  bytes.remove_prefix(fill);
  const size_t whole = bytes.size() - bytes.size() % block;
  file_.write(bytes.substr(0, whole));
  buffer_ = bytes.substr(whole);
}

void Output::flush_blocks() {
  widen_pipe();
  const size_t whole = buffer_.size() - buffer_.size() % block;
  file_.write({buffer_.data(), whole});
  buffer_.erase(0, whole);
}

void Output::flush() {
  file_.write(buffer_);
  buffer_.clear();
}

}  // namespace sf
