#include "pack/delete_guard.hpp"

#include <fcntl.h>

#include <algorithm>

#include "bundle/nodes.hpp"
#include "format/entry_json.hpp"
#include "tree/cursor.hpp"

namespace sf {
namespace {

constexpr std::string_view how_to_force = "; --force lets --delete remove all that the store has there";

std::optional<uint32_t> type_at(const std::string& path) {
  struct stat status{};
  return ::lstat(path.c_str(), &status) == 0 ? std::optional{status.st_mode & S_IFMT} : std::nullopt;
}

}  // namespace

// The walk reports the others, and deletes nothing beneath them.
std::vector<DeleteGuard::Operand> DeleteGuard::reachable_operands() {
  std::vector<Operand> operands;
  for (const std::string& given : request_.operands) {
    try {
      Operand operand{sources_.on_disk(given), sources_.locate(given), sources_.path_in_store(given), 0};
      const File directory = operand.source.directory->open();
      operand.type = status_at(directory, operand.source.name).st_mode & S_IFMT;
      if (operand.type == S_IFDIR) directory.open_at(operand.source.name.c_str(), O_RDONLY);
      if (!sources_.is_own(operand.source) && !is_excluded(request_, operand.path))
        operands.push_back(std::move(operand));
    } catch (const Error&) {
      continue;
    }
  }
  return operands;
}

// One would store a symlink where the other stores a directory, and each would delete the other's.
void DeleteGuard::refuse_overlap(const Operand& outer, const Operand& inner) {
  std::string on_disk = outer.source.resolved();
  std::string path = outer.path;
  for (std::string_view rest = relative_to(inner.path, outer.path);;) {
    const bool needs_directory = !rest.empty() || inner.type == S_IFDIR;
    if (needs_directory && type_at(on_disk).value_or(S_IFDIR) != S_IFDIR) {
      throw Error{path,        ": is a directory for the operand ",
                  inner.given, " and is none for ",
                  outer.given, ", so --delete would remove what one of them packs"};
    }
    if (rest.empty()) return;
    const std::string_view name = take_name(rest);
    on_disk = join_path(on_disk, name);
    path = join_path(path, name);
  }
}

bool DeleteGuard::has_stored_file(const std::string& path,
                                  const std::function<bool(const Entry&)>& accept) const {
  EntryCursor cursor{intake_.base(), PathRange::beneath(path), Detail::identity};
  for (; const Entry* entry = cursor.peek(); cursor.advance()) {
    if (!entry->is_directory() && !is_excluded(request_, entry->path) && accept(*entry)) return true;
  }
  return false;
}

// A mount point often holds something: empty directories, a marker that is excluded, the log of this very
// run.
bool DeleteGuard::has_file_to_pack(const Operand& operand) const {
  bool has_file = false;
  std::vector<std::pair<SourceName, std::string>> waiting{{operand.source, operand.path}};
  while (!waiting.empty() && !has_file) {
    const std::pair<SourceName, std::string> next = std::move(waiting.back());
    waiting.pop_back();
    try {
      const File directory =
          next.first.directory->open().open_at(next.first.name.c_str(), O_RDONLY | O_DIRECTORY | O_NOFOLLOW);
      const auto known = KnownDirectory::of(directory, *next.first.directory, next.first.name);
      read_directory(directory, [&](const char* name, unsigned char) {
        if (has_file || std::string_view{name} == "lost+found") return;
        const SourceName source{known, name};
        std::string path = join_path(next.second, name);
        if (sources_.is_own(source) || is_excluded(request_, path)) return;
        const std::optional<struct stat> status = status_at_if_exists(directory, name);
        if (status && S_ISDIR(status->st_mode)) {
          waiting.emplace_back(source, std::move(path));
        } else {
          has_file = status && !std::ranges::contains(request_.outputs, FileIdentity::of(*status));
        }
      });
    } catch (const IoError&) {
      continue;
    }
  }
  return has_file;
}

// If most of its files are there, they have been copied to the disk beneath. A few may have been written
// there while the volume was away.
bool DeleteGuard::is_unmounted(const Operand& operand, const Entry& stored_directory) const {
  const std::string& path = stored_directory.path;
  const auto on_disk = [&](std::string_view below) {
    return join_path(operand.source.resolved(), relative_to(below, operand.path));
  };
  const uint32_t volume = stored_directory.volume_stamp();
  if (volume == 0 || volume == sources_.volume_stamp_at(on_disk(path)) ||
      type_at(on_disk(path)).value_or(S_IFDIR) != S_IFDIR)
    return false;
  constexpr int sample_size = 1000;
  int stored = 0;
  int present = 0;
  has_stored_file(path, [&](const Entry& file) {
    if (type_at(on_disk(file.path))) ++present;
    return ++stored == sample_size;
  });
  return stored > 0 && 2 * present <= stored;
}

void DeleteGuard::check(const Operand& operand) {
  const Version& base = intake_.base();
  const std::optional<Entry> stored =
      operand.path.empty() ? base.packed_root().value_or(root_entry()) : base.find(operand.path);
  if (!stored || stored->is_symlink()) return;
  if (stored->type() != operand.type) {
    throw Error{operand.given,           ": was a ",  type_name(stored->type()), ", and is now a ",
                type_name(operand.type), how_to_force};
  }
  if (!stored->is_directory()) return;
  if (has_stored_file(operand.path, [](const Entry&) { return true; }) && !has_file_to_pack(operand))
    throw Error{operand.given, ": has no file to pack, like a volume that is not mounted", how_to_force};

  constexpr std::string_view is_gone = "was on a volume that is not mounted there now";
  if (is_unmounted(operand, *stored)) throw Error{operand.given, ": ", is_gone, how_to_force};
  for (const std::string& path :
       base.read([&](Bundle& bundle) { return volume_stamps_beneath(bundle, operand.path, base.txn()); })) {
    if (!is_unmounted(operand, base.get(path))) continue;
    intake_.out_of_reach(path);
    intake_.failed(join_path(operand.source.path(), relative_to(path, operand.path)),
                   std::make_exception_ptr(PathError{is_gone, how_to_force}));
  }
}

void DeleteGuard::check() {
  std::vector<Operand> operands = reachable_operands();
  std::ranges::sort(operands, {}, &Operand::path);
  for (const Operand& inner : operands) {
    for (std::string_view above = inner.path;; above = parent_of(above)) {
      for (const Operand& outer : std::ranges::equal_range(
               operands, above, {}, [](const Operand& each) { return std::string_view{each.path}; }))
        refuse_overlap(outer, inner);
      if (above.empty()) break;
    }
    if (!request_.force) check(inner);
  }
}

}  // namespace sf
