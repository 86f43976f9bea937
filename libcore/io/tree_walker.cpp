#include "io/tree_walker.hpp"

#include <dirent.h>

#include "base/entry_path.hpp"
#include "io/sorter.hpp"

namespace sf {
namespace {

/// Ends the records of a name that may be a symlink, and does not change their order.
constexpr std::string_view link_mark{"\0", 1};

struct WalkLevel {
  std::shared_ptr<const KnownDirectory> directory;
  std::string path;
  /// Each name, and each subdirectory again as "name/", which is where its contents sort.
  Sorter names{24 * MiB};
};

std::optional<WalkLevel> list_level(const SourceName& source, const std::string& path,
                                    const TreeVisitor& visitor) {
  std::optional<WalkLevel> level;
  try {
    const File directory =
        source.directory->open().open_at(source.name.c_str(), O_RDONLY | O_DIRECTORY | O_NOFOLLOW);
    level.emplace(KnownDirectory::of(directory, *source.directory, source.name), path);
    if (!visitor.enters(source, path, level->directory->identity)) return std::nullopt;
    read_directory(directory, [&](const char* name, unsigned char type) {
      if (visitor.follow && (type == DT_LNK || type == DT_UNKNOWN)) {
        for (const char* slash : {"", "/"}) level->names.add(concat(name, slash, link_mark));
        return;
      }
      level->names.add(name);
      if (type == DT_DIR || type == DT_UNKNOWN) level->names.add(concat(name, '/'));
    });
  } catch (const IoError& error) {
    // O_DIRECTORY refuses anything else before opening it, which also settles a type that was unknown.
    if (level || (error.code != ENOTDIR && error.code != ELOOP)) visitor.unreadable(source, path, error);
    return std::nullopt;
  }
  return level;
}

/// Throws IoError if the link dangles, or leads to a directory that the walk is in.
SourceName follow_link(const SourceName& link, const std::vector<WalkLevel>& levels,
                       const TreeVisitor& visitor) {
  SourceName target = visitor.follow(link);
  const std::string resolved = target.resolved();
  if (std::ranges::any_of(levels, [&](const WalkLevel& level) {
        return is_within(level.directory->resolved.substr(1), resolved.substr(1));
      }))
    throw IoError{"follow the symlink, which makes a loop", link.path(), ELOOP};
  return target;
}

}  // namespace

SourceName SourceName::of(const std::string& path, const SourceName& previous) {
  // A trailing slash follows a symlink to a directory, as it does for every other tool.
  const bool is_directory = path.ends_with('/');
  const std::string parent = is_directory ? path : directory_of(path);
  const bool same = previous.directory && previous.directory->path == parent;
  return {same ? previous.directory : KnownDirectory::of(open_directory(parent)),
          is_directory ? "." : std::string{name_of(path)}};
}

std::string_view without_leading_dots(std::string_view path) {
  while (path.starts_with("./") || path == ".")
    path.remove_prefix(std::min(path.find_first_not_of('/', 1), path.size()));
  return path;
}

std::string SourceName::path() const {
  if (name == ".") return directory->path;
  return join_path(without_leading_dots(directory->path), name);
}

void walk_tree(const SourceName& top, const std::string& path, const TreeVisitor& visitor) {
  std::vector<WalkLevel> levels;
  if (auto level = list_level(top, path, visitor)) levels.push_back(std::move(*level));
  while (!levels.empty()) {
    WalkLevel& level = levels.back();
    std::optional<std::string_view> name = level.names.next();
    if (!name) {
      levels.pop_back();
      continue;
    }
    const bool may_be_link = name->ends_with(link_mark);
    if (may_be_link) name->remove_suffix(link_mark.size());
    const bool contents = name->ends_with('/');
    if (contents) name->remove_suffix(1);
    std::string child = join_path(level.path, *name);
    if (!visitor.wants(child)) continue;
    SourceName source{level.directory, std::string{*name}};
    try {
      if (may_be_link) source = follow_link(source, levels, visitor);
    } catch (const IoError& error) {
      if (!contents) visitor.unfollowed(source, child, error);
      continue;
    }
    if (!contents) {
      visitor.found(std::move(source), std::move(child));
    } else if (child.size() <= EntryPath::max_length) {
      if (auto deeper = list_level(source, child, visitor)) levels.push_back(std::move(*deeper));
    }
  }
}

}  // namespace sf
