#pragma once

#include "cli/console.hpp"
#include "read/read_ahead.hpp"

namespace sf {

/// Writes the SHA-256 of files as sha256sum does.
class SumWriter {
 public:
  SumWriter(const Reader& reader, WorkerPool& pool, Console& console);

  /// Passes over anything but a regular file.
  void add(Entry entry) {
    if (entry.is_file()) ahead_.add(std::move(entry));
  }
  void finish() { ahead_.drain(); }

 private:
  void take(const Part& part);
  void print(std::string_view sum, const std::string& path);

  Console& console_;
  /// For a file that comes in several parts.
  std::optional<Sha256Builder> large_;
  ReadAhead ahead_;
};

}  // namespace sf
