#include "archive/archive_reader.hpp"

#include <archive.h>
#include <archive_entry.h>

#include <clocale>
#include <map>
#include <unordered_set>

#include "archive/access_list.hpp"
#include "archive/archive_opener.hpp"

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

std::string text_or_empty(const char* text) {
  return text != nullptr ? text : "";
}

Member describe_member(archive_entry* header) {
  Member member{.header = header,
                .entry = {.path = text_or_empty(archive_entry_pathname(header)),
                          .attributes = {.mode = archive_entry_mode(header)},
                          .mtime = {archive_entry_mtime(header),
                                    static_cast<uint32_t>(archive_entry_mtime_nsec(header))}}};
  Entry& entry = member.entry;
  if (entry.type() == 0) entry.attributes.mode |= S_IFREG;
  if (entry.is_file())
    entry.size = static_cast<uint64_t>(std::max<la_int64_t>(archive_entry_size(header), 0));
  if (entry.is_device()) entry.set_device(archive_entry_rdevmajor(header), archive_entry_rdevminor(header));
  if (entry.is_symlink())
    entry.referent = LinkTarget{std::string{text_or_empty(archive_entry_symlink(header))}};
  if (!entry.is_directory()) member.link_to = text_or_empty(archive_entry_hardlink(header));
  return member;
}

void add_attributes(archive_entry* header, Entry& entry, MemberSink& sink) {
  const auto uid = static_cast<uint64_t>(archive_entry_uid(header));
  const auto gid = static_cast<uint64_t>(archive_entry_gid(header));
  entry.attributes.uid = static_cast<uint32_t>(std::min<uint64_t>(uid, UINT32_MAX));
  entry.attributes.gid = static_cast<uint32_t>(std::min<uint64_t>(gid, UINT32_MAX));
  if (std::max(uid, gid) > UINT32_MAX)
    sink.skip(entry.path, "its owner or group is out of range, and is not kept");
  Xattrs xattrs = xattrs_of(header);
  try {
    if (archive_entry_acl_types(header) != 0) add_access_lists(header, xattrs, entry.attributes.mode);
  } catch (const PathError& error) {
    sink.skip(entry.path, error.what());
  }
  entry.attributes.xattrs = encode_xattrs(std::move(xattrs));
}

/// Empty if a store can hold the member.
std::string_view why_not_storable(const Member& member) {
  const Entry& entry = member.entry;
  if (type_letter(entry.attributes.mode) == '?') return "has an unknown type";
  if (!entry.is_directory() && entry.path.find_first_not_of("./") == std::string::npos &&
      !entry.path.contains(".."))
    return "has the name of the root, but is not a directory";
  if (entry.is_symlink() && member.link_to.empty() &&
      (entry.target().empty() || entry.target().contains('\0')))
    return "is a symlink whose target cannot be read";
  if (entry.attributes.xattrs.size() > MiB || entry.target().size() > EntryPath::max_length)
    return "its attributes are over the limit of 1 MiB";
  return {};
}

class ArchiveReader {
 public:
  ArchiveReader(const File& file, const Charset* charset, MemberSink& sink)
      : file_{file}, sink_{sink}, opener_{file}, reading_{handle_, sink, file.name(), charset} {}

  void run() {
    keep_names_unnormalised(handle_.get());
    format_ = naming_errors([&] { return opener_.open(reading_); });
    if (format_->is_empty()) return;
    while (archive_entry* header = naming_errors([&] { return next_header(); })) {
      Member member = describe_member(header);
      naming_errors([&] { correct(member); });
      add(member);
      ++members_;
    }
    naming_errors([&] { format_->end_archive(); });
    for (auto& [first, names] : awaiting_content_) add_names(std::move(names), {});
  }

 private:
  /// Names the archive in the errors of `step`.
  template <class Step>
  auto naming_errors(Step step) -> decltype(step()) {
    try {
      return step();
    } catch (const IoError& error) {
      throw Error{error.what()};
    } catch (const Error& error) {
      throw Error{file_.name(), ": ", members_ > 0 ? concat("after ", counted(members_, "member"), ": ") : "",
                  error.what()};
    }
  }

  archive_entry* next_header() {
    format_->before_header();
    archive_entry* header = nullptr;
    const int result = archive_read_next_header(handle_.get(), &header);
    if (archive_read_has_encrypted_entries(handle_.get()) > 0) throw Error{needs_password};
    handle_.check(result == ARCHIVE_EOF || result == ARCHIVE_WARN ? ARCHIVE_OK : result);
    has_warning_ = result == ARCHIVE_WARN;
    return result == ARCHIVE_EOF ? nullptr : header;
  }

  void correct(Member& member) {
    member.has_warning = has_warning_;
    format_->correct(member);
    if (member.has_warning) handle_.fail();
  }

  void add(Member& member) {
    Entry& entry = member.entry;
    if (entry.path.empty()) {
      entry.path = concat(file_.name(), ": member ", members_ + 1);
      member.why_left_out = "has no name that can be read";
    }
    add_attributes(member.header, entry, sink_);
    const std::string_view why_left_out =
        member.why_left_out.empty() ? why_not_storable(member) : member.why_left_out;
    const bool is_wanted = !member.is_index && why_left_out.empty();
    if (!is_wanted && !member.is_index) sink_.skip(entry.path, why_left_out);
    if (is_wanted && opener_.names_are_unique() && !entry.is_directory() && !names_.insert(entry.path).second)
      sink_.skip(entry.path, "replaces an earlier member of the same name");
    may_have_holes_ = member.may_have_holes;
    // No member may reach the sink whole before its checksum is verified, and those left out are verified
    // too.
    is_verified_ = false;
    if (!is_wanted || entry.size == 0) read_content(entry, nullptr);
    if (!is_wanted) return;
    const uint64_t size = entry.size;
    if (entry.is_symlink()) entry.size = entry.target().size();
    const auto read = [this](ContentSink& content, const Entry& file) { read_content(file, &content); };
    const auto awaiting = awaiting_content_.find(member.link_to);
    if (member.may_await_content && (member.link_to.empty() || awaiting != awaiting_content_.end())) {
      std::vector<Entry>& names = member.link_to.empty() ? awaiting_content_[entry.path] : awaiting->second;
      names.push_back(std::move(entry));
    } else if (awaiting != awaiting_content_.end()) {
      awaiting->second.push_back(std::move(entry));
      add_names(std::move(awaiting_content_.extract(awaiting).mapped()), read);
    } else {
      sink_.add(std::move(entry), member.link_to, read);
    }
    if (!is_verified_)
      read_content({.path = text_or_empty(archive_entry_pathname(member.header)), .size = size}, nullptr);
  }

  /// The content comes with the last of a file's names, and goes to the first that is wanted. Packing the
  /// others
  /// before it would store an empty file.
  void add_names(std::vector<Entry> names, const MemberSink::Read& read) {
    const uint64_t size = names.back().size;
    std::string first;
    for (Entry& name : names) {
      if (!sink_.wants(name.path)) continue;
      name.size = first.empty() ? size : 0;
      sink_.add(name, first, read);
      if (first.empty()) first = name.path;
    }
  }

  /// Takes libarchive to the member's end. Errors of `content` are the store's, and do not name the archive.
  void read_content(const Entry& entry, ContentSink* content) {
    uint64_t reached = 0;
    for (std::string_view block;
         entry.size > 0 && naming_errors([&] { return next_block(entry, reached, block); });) {
      format_->see_content(block);
      if (content != nullptr) block.copy(content->room(reached - block.size(), block.size()), block.size());
    }
    naming_errors([&] {
      if (reached < entry.size && !may_have_holes_) throw Error{entry.path, " is shorter than its size"};
      handle_.check(archive_read_data_skip(handle_.get()));
      format_->end_member(entry);
    });
    is_verified_ = true;
  }

  /// Moves `reached` to the end of the next block of content, or returns false.
  bool next_block(const Entry& file, uint64_t& reached, std::string_view& block) {
    const void* data = nullptr;
    size_t size = 0;
    la_int64_t offset = 0;
    while (size == 0) {
      const int result = archive_read_data_block(handle_.get(), &data, &size, &offset);
      if (result == ARCHIVE_EOF) return false;
      handle_.check(result);
    }
    const auto first = static_cast<uint64_t>(offset);
    if (first < reached || first > file.size || size > file.size - first)
      throw Error{file.path, " has data outside its size"};
    block = {static_cast<const char*>(data), size};
    reached = first + size;
    return true;
  }

  const File& file_;
  MemberSink& sink_;
  Utf8Locale locale_;
  ArchiveOpener opener_;
  ArchiveHandle handle_;
  Reading reading_;
  std::unique_ptr<Format> format_;
  std::unordered_set<std::string> names_;
  uint64_t members_ = 0;
  /// By a file's first name, those that have come so far.
  std::map<std::string, std::vector<Entry>> awaiting_content_;
  // Of the current member.
  bool has_warning_ = false;
  bool may_have_holes_ = false;
  bool is_verified_ = false;
};

}  // namespace

ArchiveSource archive_source(const std::string& path, const std::string& charset) {
  const auto from = charset.empty() ? nullptr : std::make_shared<const Charset>(charset);
  if (from && !from->is_known())
    throw UsageError{"--charset: \"", charset, "\" is not a character set that iconv knows"};
  const std::optional<struct stat> status = path == "-" ? std::nullopt : status_if_exists(path);
  if (path != "-" && (!status || S_ISDIR(status->st_mode)))
    throw IoError{"open", path, status ? EISDIR : ENOENT};
  return {[path, from](MemberSink& sink) { ArchiveReader{File::open_input(path), from.get(), sink}.run(); },
          status && S_ISREG(status->st_mode)};
}

}  // namespace sf
