#include "archive/zip_directory.hpp"

#include "archive/format.hpp"
#include "archive/launcher.hpp"
#include "base/coding.hpp"
#include "base/quoting.hpp"

namespace sf {
namespace {

constexpr size_t local_header_size = 30;
constexpr size_t central_header_size = 46;
constexpr size_t end_record_size = 22;
constexpr size_t zip64_locator_size = 20;
constexpr size_t zip64_end_record_size = 56;

[[noreturn]] void damaged_zip(std::string_view cause) {
  throw Error{"is a zip archive that is damaged or cut short: ", cause};
}

std::string_view extra_field(std::string_view extra, uint16_t id) {
  while (extra.size() >= 4) {
    const std::string_view field = extra.substr(4, load<uint16_t>(&extra[2]));
    if (load<uint16_t>(extra) == id) return field;
    extra.remove_prefix(4 + field.size());
  }
  return {};
}

std::string_view unicode_name_in(std::string_view extra, std::string_view name) {
  const std::string_view field = extra_field(extra, 0x7075);
  // The CRC tells whether the member was since renamed by a tool that does not know this field.
  const bool applies =
      field.size() > 5 && load<uint32_t>(&field[1]) == crc_of(name) && is_utf8(field.substr(5));
  return applies ? field.substr(5) : "";
}

/// Replaces the numbers that did not fit in 32 bits.
void widen(std::initializer_list<uint64_t*> numbers, std::string_view extra) {
  std::string_view field = extra_field(extra, 1);
  for (uint64_t* number : numbers) {
    if (*number != UINT32_MAX || field.size() < 8) continue;
    *number = load<uint64_t>(field);
    field.remove_prefix(8);
  }
}

/// The offset of the last end record that only its comment and padding follow.
uint64_t find_end_record(const Region& file) {
  const uint64_t start = file.size() - std::min(file.size(), 2 * MiB);
  const std::string tail = file.read_up_to(start, SIZE_MAX);
  // Otherwise a damaged tar would pass for the launcher of a zip that is its last member.
  const std::string head = file.read_up_to(0, 4);
  const bool may_be_padded = head.starts_with("PK") || is_program(head);
  bool has_record = false;
  for (size_t at = tail.size(); at > 0 && (at = tail.rfind("PK\5\6", at - 1)) != std::string::npos;) {
    if (at + end_record_size > tail.size()) continue;
    const size_t end = at + end_record_size + load<uint16_t>(&tail[at + 20]);
    if (end > tail.size()) continue;
    // Mail and the web may add a line end.
    const bool is_last =
        std::string_view{tail}.substr(end).find_first_not_of("\r\n") == std::string_view::npos;
    if (is_last || (may_be_padded && is_all_zeros(std::string_view{tail}.substr(end)))) return start + at;
    has_record = true;
  }
  if (has_record) damaged_zip(data_after_end);
  damaged_zip("it has no directory, and may be one volume of several");
}

struct DirectoryPlace {
  uint64_t count = 0;
  uint64_t size = 0;
  uint64_t stated_offset = 0;
  /// Where it really ends in the file.
  uint64_t end = 0;
};

DirectoryPlace read_end_records(const Region& file, uint64_t at) {
  if (at < zip64_locator_size || file.read(at - zip64_locator_size, 4) != "PK\6\7") {
    const std::string record = file.read(at, end_record_size);
    if (load<uint32_t>(&record[4]) != 0) throw Error{one_of_several_volumes};
    return {load<uint16_t>(&record[10]), load<uint32_t>(&record[12]), load<uint32_t>(&record[16]), at};
  }
  const std::string locator = file.read(at - zip64_locator_size, zip64_locator_size);
  if (load<uint32_t>(&locator[16]) > 1) throw Error{one_of_several_volumes};
  // After a launcher the stated offset may be wrong, and the record is nearly always of the least size.
  for (const uint64_t offset :
       {at - zip64_locator_size - zip64_end_record_size, load<uint64_t>(&locator[8])}) {
    const std::string record = file.read_up_to(offset, zip64_end_record_size);
    if (record.size() == zip64_end_record_size && record.starts_with("PK\6\6"))
      return {load<uint64_t>(&record[32]), load<uint64_t>(&record[40]), load<uint64_t>(&record[48]), offset};
  }
  damaged_zip("its directory cannot be found");
}

std::vector<ZipRecord> parse_central_headers(std::string_view rest) {
  std::vector<ZipRecord> records;
  while (!rest.empty()) {
    if (rest.size() < central_header_size || !rest.starts_with("PK\1\2"))
      damaged_zip("its directory is malformed");
    const size_t name_size = load<uint16_t>(&rest[28]);
    const size_t extra_size = load<uint16_t>(&rest[30]);
    const size_t size = central_header_size + name_size + extra_size + load<uint16_t>(&rest[32]);
    if (size > rest.size()) damaged_zip("its directory is malformed");
    ZipRecord record{.offset = load<uint32_t>(&rest[42]),
                     .compressed_size = load<uint32_t>(&rest[20]),
                     .size = load<uint32_t>(&rest[24]),
                     .crc = load<uint32_t>(&rest[16]),
                     .attributes = load<uint32_t>(&rest[38]),
                     .flags = load<uint16_t>(&rest[8]),
                     .system = load<uint8_t>(&rest[5]),
                     .name = std::string{rest.substr(central_header_size, name_size)}};
    const std::string_view extra = rest.substr(central_header_size + name_size, extra_size);
    widen({&record.size, &record.compressed_size, &record.offset}, extra);
    record.unicode_name = unicode_name_in(extra, record.name);
    records.push_back(std::move(record));
    rest.remove_prefix(size);
  }
  return records;
}

bool holds_zip_member(const Region& region) {
  return find_start(region, "P", starts_with_zip_member).has_value();
}

/// `gap` is what lies between a member's content and the next header.
void check_gap(const Region& gap, const ZipRecord& record) {
  constexpr size_t least_descriptor_size = 12;
  if (record.has_descriptor() && gap.size() >= least_descriptor_size) {
    const std::string descriptor = gap.read(0, 8);
    if (load<uint32_t>(&descriptor[descriptor.starts_with("PK\7\10") ? 4 : 0]) != record.crc)
      damaged_zip(concat(record.name, " has two different CRCs"));
  }
  if (gap.size() > local_header_size && holds_zip_member(gap)) damaged_zip("its directory lacks a member");
}

}  // namespace

ZipDirectory read_zip_directory(const Region& file) {
  const uint64_t end_record = find_end_record(file);
  const DirectoryPlace place = read_end_records(file, end_record);
  if (place.size > place.end || place.stated_offset > place.end - place.size)
    damaged_zip("a part is missing");
  // This is the size of a launcher that was put in front without adjusting the offsets.
  const uint64_t shift = place.end - place.size - place.stated_offset;
  ZipDirectory directory{.archive = file.part(shift, end_record + end_record_size - shift),
                         .offset = place.stated_offset};
  if (place.size > 0 && directory.archive.read(directory.offset, 4) != "PK\1\2")
    damaged_zip("its directory cannot be found");
  directory.records = parse_central_headers(directory.archive.read(directory.offset, place.size));
  // Some writers let the count wrap around.
  if (static_cast<uint16_t>(directory.records.size()) != static_cast<uint16_t>(place.count) &&
      place.count != UINT16_MAX)
    damaged_zip("its directory has the wrong number of members");
  std::ranges::sort(directory.records, {}, &ZipRecord::offset);
  const Region launcher =
      file.part(0, shift + (directory.records.empty() ? directory.offset : directory.records[0].offset));
  if (launcher.read_up_to(0, 4) == "PK\5\6" || holds_zip_member(launcher))
    throw Error{"is a zip archive whose directory lacks members, or several joined together"};
  return directory;
}

void check_local_header(ZipDirectory& directory, size_t index) {
  ZipRecord& record = directory.records[index];
  const uint64_t next =
      index + 1 < directory.records.size() ? directory.records[index + 1].offset : directory.offset;
  const Region member = directory.archive.part(0, next).part(record.offset);
  const std::string header = member.read_up_to(0, local_header_size);
  if (header.size() < local_header_size || !header.starts_with("PK\3\4"))
    damaged_zip(concat(record.name, " has no header of its own"));
  const size_t name_size = load<uint16_t>(&header[26]);
  const std::string tail = member.read(local_header_size, name_size + load<uint16_t>(&header[28]));
  const std::string_view name = std::string_view{tail}.substr(0, name_size);
  const std::string_view unicode_name = unicode_name_in(std::string_view{tail}.substr(name_size), name);
  if (record.unicode_name.empty()) record.unicode_name = unicode_name;
  if (name != record.name) damaged_zip(concat("a member is named both ", record.name, " and ", name));
  if (!unicode_name.empty() && unicode_name != record.unicode_name)
    damaged_zip(concat("a member is named both ", record.unicode_name, " and ", unicode_name));
  if (const auto crc = load<uint32_t>(&header[14]); crc != 0 && crc != record.crc)
    damaged_zip(concat(record.name, " has two different CRCs"));
  const Region content = member.part(local_header_size + tail.size());
  if (record.compressed_size > content.size()) damaged_zip(concat(record.name, " overlaps what follows it"));
  check_gap(content.part(record.compressed_size), record);
}

bool starts_with_zip_member(std::string_view bytes) {
  if (bytes.size() <= local_header_size || !bytes.starts_with("PK\3\4")) return false;
  const std::string_view name = bytes.substr(local_header_size, load<uint16_t>(&bytes[26]));
  const auto version = load<uint8_t>(&bytes[4]);
  const auto method = load<uint16_t>(&bytes[8]);
  return version >= 10 && version < 100 && method < 100 && !name.empty() && !name.contains('\0');
}

bool is_last_zip_volume(const Region& file) {
  const std::string record = file.read_up_to(file.size() - end_record_size, end_record_size);
  return record.starts_with("PK\5\6") && load<uint16_t>(&record[4]) != 0;
}

}  // namespace sf
