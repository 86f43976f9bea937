#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "base/entry.hpp"

namespace sf {

inline constexpr size_t tar_block_size = 512;

/// The length of the whole tar blocks of zeros that `bytes` starts with.
size_t leading_zero_blocks(std::string_view bytes);

/// The fields of a tar header block that libarchive does not pass on.
class TarHeader {
 public:
  explicit TarHeader(std::string_view block) : block_{block} {}

  static bool is_at_start_of(std::string_view bytes);

  char type() const { return block_[156]; }
  int64_t uid() const { return number(108, 8); }
  int64_t gid() const { return number(116, 8); }
  int64_t size() const { return number(124, 12); }
  int64_t mtime() const { return number(136, 12); }

 private:
  int64_t number(size_t offset, size_t length) const;

  std::string_view block_;
};

struct PaxRecord {
  std::string_view key;
  std::string_view value;
};

// These throw if the text is malformed.

void parse_pax_records(std::string_view text, std::vector<PaxRecord>& records);
int64_t pax_number(const PaxRecord& record);
Timestamp pax_time(const PaxRecord& record);

}  // namespace sf
