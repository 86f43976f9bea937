#include "archive/archive_reader.hpp"

#include <archive.h>
#include <archive_entry.h>
#include <iconv.h>

#include <clocale>

#include "archive/access_list.hpp"
#include "archive/input.hpp"

namespace sf {
namespace {

/// libarchive converts names to the thread's locale, so the result would otherwise depend on the user's.
class Utf8Locale {
 public:
  Utf8Locale() : locale_{::newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr)} {
    if (locale_ == nullptr) throw Error{"reading archives needs the locale C.UTF-8, which is not installed"};
    previous_ = ::uselocale(locale_);
  }
  Utf8Locale(const Utf8Locale&) = delete;
  ~Utf8Locale() {
    ::uselocale(previous_);
    ::freelocale(locale_);
  }

 private:
  locale_t locale_;
  locale_t previous_;
};

/// Makes libarchive cache a converter that leaves Unicode as it is. Its usual one merges NFC and NFD twins.
void keep_names_unnormalised(archive* reader) {
  archive_entry* entry = archive_entry_new2(reader);
  archive_entry_set_pathname(entry, "a");
  archive_entry_pathname_utf8(entry);
  archive_entry_free(entry);
}

Entry describe_member(archive_entry* member, bool is_tar, MemberSink& sink) {
  Entry entry{
      .path = archive_entry_pathname(member),
      .attributes = {.mode = archive_entry_mode(member),
                     .uid = static_cast<uint32_t>(archive_entry_uid(member)),
                     .gid = static_cast<uint32_t>(archive_entry_gid(member))},
      .mtime = {archive_entry_mtime(member), static_cast<uint32_t>(archive_entry_mtime_nsec(member))}};
  if (entry.type() == 0) entry.attributes.mode |= S_IFREG;
  // libarchive reads the pax time -1.25 as -1 and +0.25.
  if (is_tar && entry.mtime.seconds < 0 && entry.mtime.nanoseconds > 0)
    entry.mtime = {entry.mtime.seconds - 1, 1'000'000'000 - entry.mtime.nanoseconds};
  if (entry.is_file())
    entry.size = static_cast<uint64_t>(std::max<la_int64_t>(archive_entry_size(member), 0));
  if (entry.is_device()) entry.set_device(archive_entry_rdevmajor(member), archive_entry_rdevminor(member));
  if (const char* target = entry.is_symlink() ? archive_entry_symlink(member) : nullptr)
    entry.size = (entry.target = target).size();
  Xattrs xattrs;
  if (archive_entry_xattr_reset(member) > 0) {
    const char* name = nullptr;
    const void* value = nullptr;
    for (size_t size = 0; archive_entry_xattr_next(member, &name, &value, &size) == ARCHIVE_OK;) {
      xattrs.emplace_back(name, size > 0 ? std::string{static_cast<const char*>(value), size} : "");
    }
  }
  try {
    if (archive_entry_acl_types(member) != 0) add_access_lists(member, xattrs, entry.attributes.mode);
  } catch (const PathError& error) {
    sink.skip(entry.path, error.what());
  }
  entry.attributes.xattrs = encode_xattrs(std::move(xattrs));
  return entry;
}

/// libarchive would read the last of several, and take the others for a self-extractor's code.
void refuse_joined_zips(const File& zip) {
  constexpr size_t record_size = 22;
  constexpr size_t zip64_locator_size = 20;
  std::string tail(std::min(zip.size(), 65 * KiB), '\0');
  const uint64_t start = zip.size() - tail.size();
  zip.read_at(start, tail.data(), tail.size());
  const size_t end =
      tail.size() < record_size ? std::string::npos : tail.rfind("PK\5\6", tail.size() - record_size);
  if (end == std::string::npos) return;
  const bool is_zip64 = end >= zip64_locator_size && tail.compare(end - zip64_locator_size, 4, "PK\6\7") == 0;
  std::string found(4, '\0');
  if (is_zip64)
    zip.read_at(load<uint64_t>(&tail[end - zip64_locator_size + 8]) & INT64_MAX / 2, found.data(),
                found.size());
  if (is_zip64 ? found != "PK\6\6"
               : uint64_t{load<uint32_t>(&tail[end + 12])} + load<uint32_t>(&tail[end + 16]) != start + end) {
    throw Error{"is a zip archive that is damaged or cut short, or several joined together"};
  }
}

class ArchiveReader {
 public:
  ArchiveReader(const File& file, const std::string& charset, MemberSink& sink)
      : file_{file}, charset_{charset}, sink_{sink} {}

  void run() {
    reading([&] { open(); });
    while (archive_entry* member = reading([&] { return next_member(); })) add(member);
    reading([&] { check_end(); });
  }

 private:
  /// Names the archive in the errors of `step`.
  template <class Step>
  auto reading(Step step) -> decltype(step()) {
    try {
      return step();
    } catch (const IoError& error) {
      throw Error{error.what()};
    } catch (const Error& error) {
      throw Error{file_.name(), ": ",
                  members_ > 0 ? concat("after ", counted(members_ - 1, "member"), ": ") : "", error.what()};
    }
  }

  bool is_tar() const {
    return (archive_format(handle_.get()) & ARCHIVE_FORMAT_BASE_MASK) == ARCHIVE_FORMAT_TAR;
  }

  void open() {
    archive* reader = handle_.get();
    keep_names_unnormalised(reader);
    const bool is_seekable = S_ISREG(file_.status().st_mode) && ::lseek(file_.descriptor(), 0, SEEK_CUR) == 0;
    bool was_compressed = false;
    input_ = decompressed(read_blocks(file_), was_compressed);
    if (input_->peek().empty()) throw Error{"is empty, which no archive is"};
    const bool is_zip = input_->peek().starts_with("PK\3\4") || input_->peek().starts_with("PK\5\6") ||
                        input_->peek().starts_with("PK\7\10");
    if (is_zip) {
      archive_read_support_format_zip_seekable(reader);
      archive_read_set_format_option(reader, "zip", "mac-ext", nullptr);
    } else {
      archive_read_support_format_tar(reader);
      archive_read_support_format_cpio(reader);
      archive_read_set_format_option(reader, "tar", "read_concatenated_archives", "1");
    }
    if (!charset_.empty() &&
        archive_read_set_format_option(reader, nullptr, "hdrcharset", charset_.c_str()) != ARCHIVE_OK)
      handle_.fail();
    if (!is_zip) {
      if (was_compressed) sink_.hold_until_end();
      return handle_.open(*input_);
    }
    // Modes and symlinks are in the directory at a zip's end.
    if (was_compressed || !is_seekable) {
      copy_ = File::temporary();
      for (std::string_view block; !(block = input_->next()).empty();) copy_.write(block);
    }
    input_.reset();
    refuse_joined_zips(copy_ ? copy_ : file_);
    const int descriptor = (copy_ ? copy_ : file_).descriptor();
    if (::lseek(descriptor, 0, SEEK_SET) != 0 ||
        archive_read_open_fd(reader, descriptor, 64 * KiB) != ARCHIVE_OK) {
      throw Error{"is a zip archive that is damaged or cut short: its directory cannot be read"};
    }
  }

  archive_entry* next_member() {
    archive_entry* member = nullptr;
    const int result = archive_read_next_header(handle_.get(), &member);
    ++members_;
    if (result == ARCHIVE_EOF) return nullptr;
    // A name that is not UTF-8 gives a warning, and keeps its bytes.
    if (result != ARCHIVE_OK && result != ARCHIVE_WARN) handle_.fail();
    return member;
  }

  void add(archive_entry* member) {
    if (archive_entry_pathname(member) == nullptr)
      return sink_.skip(concat(file_.name(), ": member ", members_), "its name cannot be read");
    Entry entry = describe_member(member, is_tar(), sink_);
    const char* link_to = archive_entry_hardlink(member);
    if (type_letter(entry.attributes.mode) == '?') return sink_.skip(entry.path, "has an unknown type");
    if (entry.is_symlink() && entry.target.empty() && link_to == nullptr)
      return sink_.skip(entry.path, "is a symlink whose target cannot be read");
    if (entry.attributes.xattrs.size() > MiB || entry.target.size() > EntryPath::max_length)
      return sink_.skip(entry.path, "its attributes are over the limit of 1 MiB");
    sink_.add(std::move(entry), link_to != nullptr ? link_to : "",
              [&](ContentSink& content, const Entry& file) { copy_data(content, file); });
  }

  void copy_data(ContentSink& content, const Entry& file) {
    for (uint64_t reached = 0;;) {
      const void* data = nullptr;
      size_t size = 0;
      la_int64_t offset = 0;
      const int result = archive_read_data_block(handle_.get(), &data, &size, &offset);
      if (result == ARCHIVE_EOF) return;
      const auto first = static_cast<uint64_t>(offset);
      if (result != ARCHIVE_OK ||
          (size > 0 && (first < reached || first > file.size || size > file.size - first))) {
        reading([&] {
          if (result != ARCHIVE_OK) handle_.fail();
          throw Error{file.path, " has data outside its size"};
        });
      }
      if (size == 0) continue;
      std::copy_n(static_cast<const char*>(data), size, content.room(first, size));
      reached = first + size;
    }
  }

  void check_end() {
    constexpr int64_t end_marker = 1024;
    if (!input_) return;
    if (is_tar() &&
        archive_filter_bytes(handle_.get(), 0) - archive_read_header_position(handle_.get()) < end_marker) {
      throw Error{"the archive is cut short: it lacks tar's end marker"};
    }
    // This also takes a compressed stream to its checksum.
    handle_.expect_only_zeros("there is more data after the archive's end");
  }

  const File& file_;
  const std::string& charset_;
  MemberSink& sink_;
  Utf8Locale locale_;
  std::unique_ptr<Input> input_;
  File copy_;
  ArchiveHandle handle_;
  uint64_t members_ = 0;
};

}  // namespace

ArchiveSource archive_source(const std::string& path, const std::string& charset) {
  if (!charset.empty()) {
    iconv_t converter = ::iconv_open("UTF-8", charset.c_str());
    if (reinterpret_cast<intptr_t>(converter) == -1)
      throw UsageError{"--charset: \"", charset, "\" is not a character set that iconv knows"};
    ::iconv_close(converter);
  }
  const std::optional<struct stat> status = path == "-" ? std::nullopt : status_if_exists(path);
  if (path != "-" && (!status || S_ISDIR(status->st_mode)))
    throw IoError{"open", path, status ? EISDIR : ENOENT};
  return {[path, charset](MemberSink& sink) { ArchiveReader{File::open_input(path), charset, sink}.run(); },
          status && S_ISREG(status->st_mode)};
}

}  // namespace sf
