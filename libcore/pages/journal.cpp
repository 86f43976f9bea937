#include "pages/journal.hpp"

#include <unistd.h>

#include <bit>

#include "base/hash.hpp"
#include "pages/header.hpp"

namespace sf {

// sqlite.org/fileformat2.html, "The Rollback Journal", has the format: runs of records, each after a header
// that fills a sector.
namespace {

constexpr std::string_view magic = "\xd9\xd5\x05\xf9\x20\xa1\x63\xd7";
constexpr uint32_t own_sector_size = 4096;
constexpr size_t number_size = sizeof(uint32_t);

struct RunHeader {
  uint32_t records;
  uint32_t nonce;
  uint32_t database_pages;
  uint32_t sector_size;
  uint32_t page_size;
};

void append_big_endian(std::string& bytes, uint64_t number) {
  bytes += bytes_of(std::byteswap(static_cast<uint32_t>(number)));
}

std::optional<RunHeader> read_run_header(const File& file, uint64_t offset) {
  std::array<char, magic.size() + sizeof(RunHeader)> bytes{};
  if (file.read_at(offset, bytes.data(), bytes.size()) != bytes.size() ||
      std::string_view{bytes.data(), magic.size()} != magic)
    return std::nullopt;
  const auto field = [&](size_t index) {
    return load_big_endian(&bytes[magic.size() + index * number_size]);
  };
  return RunHeader{field(0), field(1), field(2), field(3), field(4)};
}

uint32_t record_checksum(std::string_view page, uint32_t nonce) {
  constexpr ptrdiff_t stride = 200;
  for (ptrdiff_t at = std::ssize(page) - stride; at > 0; at -= stride)
    nonce += static_cast<uint8_t>(page[at]);
  return nonce;
}

}  // namespace

bool Journal::is_journal(const File& file) {
  std::string start(magic.size(), '\0');
  file.read_at(0, start.data(), start.size());
  return start == magic || start.find_first_not_of('\0') == std::string::npos;
}

std::optional<Journal> Journal::read_from(File file) {
  Journal journal;
  journal.status_ = file.status();
  journal.file_ = std::move(file);
  std::optional<RunHeader> run = read_run_header(journal.file_, 0);
  if (!run || !is_page_size(run->page_size) || !std::has_single_bit(run->sector_size)) return std::nullopt;
  const uint64_t sector_size = run->sector_size;
  journal.page_size_ = run->page_size;
  journal.database_size_ = uint64_t{run->database_pages} * run->page_size;
  for (uint64_t offset = sector_size; run && journal.read_records(offset, run->records, run->nonce);
       offset += sector_size) {
    offset = (offset + sector_size - 1) / sector_size * sector_size;
    run = read_run_header(journal.file_, offset);
  }
  return journal;
}

bool Journal::read_records(uint64_t& offset, uint64_t count, uint32_t nonce) {
  std::string record(page_size_ + 2 * number_size, '\0');
  for (; count > 0; --count, offset += record.size()) {
    if (file_.read_at(offset, record.data(), record.size()) != record.size()) return false;
    const uint64_t number = load_big_endian(record.data());
    const std::string_view page = std::string_view{record}.substr(number_size, page_size_);
    if (number == 0 || record_checksum(page, nonce) != load_big_endian(&record[number_size + page_size_]))
      return false;
    if (number * page_size_ <= database_size_) pages_.emplace(number - 1, offset + number_size);
  }
  return true;
}

bool Journal::is_still(const struct stat& status) const {
  return FileIdentity::of(status) == FileIdentity::of(status_) && status.st_size == status_.st_size &&
         Timestamp::from(status.st_mtim) == Timestamp::from(status_.st_mtim);
}

bool Journal::read(uint64_t page, char* into) const {
  const auto found = pages_.find(page);
  if (found == pages_.end()) return false;
  if (file_.read_at(found->second, into, page_size_) != page_size_) throw IoError{"read", file_.name(), EIO};
  return true;
}

JournalWriter::JournalWriter(Disk& disk, const File& database, uint32_t page_size,
                             std::span<const uint64_t> pages)
    // Whoever may write to the database must be able to play it back.
    : disk_{disk},
      file_{disk.create(journal_path(database.name()), Access::of(database.name()).value_or(Access{}))} {
  try {
    save(database, page_size, pages);
  } catch (...) {
    ::unlink(file_.name().c_str());
    throw;
  }
}

JournalWriter::~JournalWriter() {
  if (!is_in_force_) ::unlink(file_.name().c_str());
}

void JournalWriter::save(const File& database, uint32_t page_size, std::span<const uint64_t> pages) {
  const auto nonce = static_cast<uint32_t>(random_number());
  header_ = magic;
  for (const uint64_t field : {uint64_t{pages.size()}, uint64_t{nonce}, database.size() / page_size,
                               uint64_t{own_sector_size}, uint64_t{page_size}})
    append_big_endian(header_, field);
  std::string held(own_sector_size, '\0');
  std::string page(page_size, '\0');
  uint64_t written = 0;
  const auto flush = [&] {
    disk_.write(file_, written, held);
    written += held.size();
    held.clear();
  };
  for (const uint64_t index : pages) {
    if (held.size() >= MiB) flush();
    if (database.read_at(index * page_size, page.data(), page.size()) != page.size())
      throw IoError{"read", database.name(), EIO};
    append_big_endian(held, index + 1);
    append_big_endian(held += page, record_checksum(page, nonce));
  }
  flush();
  // The checksums are weak, so the records must be durable before a header vouches for them.
  disk_.sync(file_);
  disk_.sync_directory(directory_of(file_.name()));
}

void JournalWriter::bring_into_force() {
  disk_.write(file_, 0, header_);
  disk_.sync(file_);
  is_in_force_ = true;
}

}  // namespace sf
