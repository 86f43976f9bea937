#pragma once

#include <array>
#include <bit>

#include "base/coding.hpp"
#include "io/file.hpp"

namespace sf {

/// SQLite writes its numbers with the most significant byte first.
inline uint32_t load_big_endian(const char* bytes) {
  return std::byteswap(load<uint32_t>(bytes));
}

/// The start of a SQLite database.
struct DatabaseHeader {
  /// Bytes that SQLite keeps at zero and never looks at. They say that pages are being overwritten.
  static constexpr size_t torn_mark_offset = 72;
  static constexpr std::string_view torn_mark = "torn";
  static constexpr std::string_view no_mark{"\0\0\0\0", 4};

  std::array<char, 100> bytes{};

  /// A file that is too short gives zeros.
  static DatabaseHeader of(const File& file) {
    DatabaseHeader header;
    file.read_at(0, header.bytes.data(), header.bytes.size());
    return header;
  }
  std::string_view view() const { return {bytes.data(), bytes.size()}; }
  bool is_sqlite() const { return view().starts_with("SQLite format 3"); }
  /// 65536 is written as 1.
  uint32_t page_size() const {
    return static_cast<uint8_t>(bytes[16]) << 8U | static_cast<uint8_t>(bytes[17]) << 16U;
  }
  bool uses_write_ahead_log() const { return bytes[19] == 2; }
  uint32_t user_version() const { return load_big_endian(&bytes[60]); }
  uint32_t application_id() const { return load_big_endian(&bytes[68]); }
  bool is_torn() const { return view().substr(torn_mark_offset).starts_with(torn_mark); }
};

inline bool is_page_size(uint32_t size) {
  return size >= 512 && size <= 65536 && std::has_single_bit(size);
}

}  // namespace sf
