#include "archive/tar_header.hpp"

#include <cmath>

#include "base/error.hpp"

namespace sf {
namespace {

[[noreturn]] void malformed_value(const PaxRecord& record) {
  throw Error{"the archive is damaged: its pax record \"", record.key, "\" has a malformed value"};
}

}  // namespace

size_t leading_zero_blocks(std::string_view bytes) {
  return std::min(bytes.find_first_not_of('\0'), bytes.size()) / tar_block_size * tar_block_size;
}

bool TarHeader::is_at_start_of(std::string_view bytes) {
  constexpr size_t checksum_at = 148;
  constexpr size_t checksum_size = 8;
  if (bytes.size() < tar_block_size) return false;
  // Old tars summed signed bytes.
  int64_t unsigned_sum = 0;
  int64_t signed_sum = 0;
  for (size_t at = 0; at < tar_block_size; ++at) {
    const char byte = at >= checksum_at && at < checksum_at + checksum_size ? ' ' : bytes[at];
    unsigned_sum += static_cast<unsigned char>(byte);
    signed_sum += static_cast<signed char>(byte);
  }
  const int64_t checksum = TarHeader{bytes}.number(checksum_at, checksum_size);
  return checksum > 0 && (checksum == unsigned_sum || checksum == signed_sum);
}

int64_t TarHeader::number(size_t offset, size_t length) const {
  std::string_view field = block_.substr(offset, length);
  if (const bool is_negative = field[0] == '\xff'; is_negative || field[0] == '\x80') {
    uint64_t binary = is_negative ? UINT64_MAX : 0;
    for (const char byte : field.substr(1)) binary = binary << 8 | static_cast<unsigned char>(byte);
    return static_cast<int64_t>(binary);
  }
  while (field.starts_with(' ')) field.remove_prefix(1);
  int64_t octal = 0;
  std::from_chars(field.data(), field.data() + field.size(), octal, 8);
  return octal;
}

void parse_pax_records(std::string_view text, std::vector<PaxRecord>& records) {
  // libarchive 3.6 ignores a longer record, and all that follow it.
  constexpr size_t longest = 999'999;
  while (!text.empty()) {
    const size_t space = text.find(' ');
    const size_t equals = text.find('=');
    size_t length = 0;
    if (!parse_number(text.substr(0, space), length) || length > text.size() || equals >= length ||
        equals == space + 1 || text[length - 1] != '\n')
      throw Error{"the archive is damaged: a pax record is malformed"};
    const std::string_view key = text.substr(space + 1, equals - space - 1);
    if (key.contains('\0')) throw Error{"the archive is damaged: a pax key is malformed"};
    if (length > longest) throw Error{"the pax record \"", key, "\" is over the limit of 1 MB"};
    records.push_back({key, text.substr(equals + 1, length - equals - 2)});
    text.remove_prefix(length);
  }
}

int64_t pax_number(const PaxRecord& record) {
  int64_t number = 0;
  if (!parse_number(record.value, number)) malformed_value(record);
  return number;
}

Timestamp pax_time(const PaxRecord& record) {
  constexpr uint32_t second = 1'000'000'000;
  // Python writes a time close to 0 with an exponent.
  if (double tiny = 0; record.value.contains("e-") && parse_number(record.value, tiny) && std::abs(tiny) < 1)
    return Timestamp{}.minus(-tiny);
  std::string_view fraction = record.value;
  Timestamp time{.seconds = pax_number({record.key, take_until(fraction, '.')})};
  if (time.seconds == INT64_MIN) malformed_value(record);
  uint32_t weight = second;
  for (const char digit : fraction) {
    if (digit < '0' || digit > '9') malformed_value(record);
    weight /= 10;
    time.nanoseconds += static_cast<uint32_t>(digit - '0') * weight;
  }
  if (record.value.starts_with('-') && time.nanoseconds > 0)
    return {time.seconds - 1, second - time.nanoseconds};
  return time;
}

}  // namespace sf
