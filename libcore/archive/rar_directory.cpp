#include "archive/rar_directory.hpp"

#include "archive/format.hpp"
#include "base/coding.hpp"

namespace sf {
namespace {

/// A header, and the content that follows it.
struct RarBlock {
  uint64_t header_size = 0;
  uint64_t content_size = 0;
  bool is_last = false;
};

[[noreturn]] void damaged_rar_header() {
  throw Error{"the rar archive is damaged: a header is malformed, or its CRC does not match"};
}

void note_service(std::string_view name, std::vector<RarRecord>& records) {
  if ((name == "STM" || name == "ACL") && !records.empty()) records.back().has_ntfs_data = true;
}

RarBlock read_rar4_block(const Region& rest, std::vector<RarRecord>& records) {
  enum : uint8_t { main_type = 0x73, file_type = 0x74, service_type = 0x7a, end_type = 0x7b };
  enum : uint16_t { volume = 1, password = 4, header_password = 0x80, large = 0x100, has_content = 0x8000 };
  constexpr size_t least_size = 7;
  constexpr size_t longest_fixed_part = 40;
  const size_t size = load<uint16_t>(&rest.read(0, least_size)[5]);
  if (size < least_size) damaged_rar_header();
  // libarchive verifies the CRCs of these headers. The padding keeps a short one's fields in bounds.
  const std::string header = rest.read(0, size) + std::string(longest_fixed_part, '\0');
  const auto type = load<uint8_t>(&header[2]);
  const auto flags = load<uint16_t>(&header[3]);
  const bool is_named = type == file_type || type == service_type;
  if (type == main_type && (flags & volume) != 0) throw Error{one_of_several_volumes};
  if ((type == main_type && (flags & header_password) != 0) || (type == file_type && (flags & password) != 0))
    throw Error{needs_password};
  RarBlock block{.header_size = size, .is_last = type == end_type};
  if (is_named || (flags & has_content) != 0) block.content_size = load<uint32_t>(&header[7]);
  const bool is_large = is_named && (flags & large) != 0;
  if (is_large) block.content_size |= uint64_t{load<uint32_t>(&header[32])} << 32;
  if (type == file_type) records.push_back({.crc = load<uint32_t>(&header[16])});
  if (type == service_type)
    note_service(header.substr(is_large ? 40 : 32, load<uint16_t>(&header[26])), records);
  return block;
}

void read_rar5_extra(std::string_view extra, RarRecord& record) {
  enum : uint8_t { encryption = 1, redirection = 5 };
  constexpr uint64_t file_copy = 5;
  for (Decoder fields{extra}; !fields.done();) {
    Decoder field{fields.next<std::string_view>()};
    const auto type = field.next<uint64_t>();
    if (type == encryption) throw Error{needs_password};
    if (type != redirection) continue;
    record.crc.reset();
    record.is_reference = field.next<uint64_t>() == file_copy;
  }
}

/// Reads the fields that a file and a service header share, and returns the name.
std::string_view read_rar5_file(Decoder& fields, RarRecord& record) {
  enum : uint8_t { has_time = 2, has_crc = 4 };
  const auto flags = fields.next<uint64_t>();
  uint64_t ignored = 0;
  fields(ignored, ignored);  // size, attributes
  if ((flags & has_time) != 0) fields.raw(4);
  if ((flags & has_crc) != 0) record.crc = load<uint32_t>(fields.raw(4));
  fields(ignored, ignored);  // compression, system
  return fields.next<std::string_view>();
}

RarBlock read_rar5_block(const Region& rest, std::vector<RarRecord>& records) {
  enum : uint8_t { main_type = 1, file_type, service_type, encryption_type, end_type };
  enum : uint8_t { has_extra = 1, has_content = 2, volume = 1 };
  constexpr size_t crc_size = 4;
  // The size has at most three bytes, and no header is shorter than that.
  const std::string start = rest.read(0, crc_size + 3);
  const auto size = Decoder{std::string_view{start}.substr(crc_size)}.next<uint64_t>();
  const size_t size_length = (start[crc_size] & 0x80) == 0 ? 1 : (start[crc_size + 1] & 0x80) == 0 ? 2 : 3;
  const std::string header = rest.read(crc_size, size_length + size);
  if (crc_of(header) != load<uint32_t>(start)) damaged_rar_header();
  Decoder fields{std::string_view{header}.substr(size_length)};
  const auto type = fields.next<uint64_t>();
  const auto flags = fields.next<uint64_t>();
  const uint64_t extra_size = (flags & has_extra) != 0 ? std::min(fields.next<uint64_t>(), size) : 0;
  const uint64_t content_size = (flags & has_content) != 0 ? fields.next<uint64_t>() : 0;
  if (type == encryption_type) throw Error{needs_password};
  if (type == main_type && (fields.next<uint64_t>() & volume) != 0) throw Error{one_of_several_volumes};
  RarRecord record;
  if (type == service_type) note_service(read_rar5_file(fields, record), records);
  if (type == file_type) {
    read_rar5_file(fields, record);
    read_rar5_extra(std::string_view{header}.substr(header.size() - extra_size), record);
    records.push_back(record);
  }
  return {crc_size + header.size(), content_size, type == end_type};
}

}  // namespace

bool starts_with_rar(std::string_view bytes) {
  if (bytes.size() < 14) return false;
  if (bytes.starts_with(rar4_signature)) return bytes[9] == '\x73' && load<uint16_t>(&bytes[12]) < KiB;
  // A first header is short enough for its size to be one byte.
  return bytes.starts_with(rar5_signature) &&
         crc_of(bytes.substr(12, size_t{1} + load<uint8_t>(&bytes[12]))) == load<uint32_t>(&bytes[8]);
}

std::vector<RarRecord> read_rar_directory(const Region& archive) {
  const bool is_rar5 = archive.read_up_to(0, rar5_signature.size()) == rar5_signature;
  std::vector<RarRecord> records;
  Region rest = archive.part(is_rar5 ? rar5_signature.size() : rar4_signature.size());
  for (RarBlock block; !block.is_last;) {
    if (rest.size() == 0) throw Error{"the rar archive is cut short: it lacks its end marker"};
    try {
      block = is_rar5 ? read_rar5_block(rest, records) : read_rar4_block(rest, records);
    } catch (const DamageError&) {
      damaged_rar_header();
    }
    rest = rest.part(block.header_size).part(block.content_size);
  }
  if (!rest.is_all_zeros()) throw Error{data_after_end};
  return records;
}

}  // namespace sf
