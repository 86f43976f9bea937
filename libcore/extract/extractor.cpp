#include "extract/extractor.hpp"

#include <sys/file.h>
#include <unistd.h>

#include "base/entry_path.hpp"
#include "base/limits.hpp"
#include "extract/placement.hpp"
#include "io/metadata.hpp"

namespace sf {
namespace {

constexpr std::string_view was_there_before = "old";

/// A later name of a node travels as an entry without a type, which refers to the first name.
bool is_later_name(const Entry& entry) {
  return entry.type() == 0;
}

// The attributes come first, so that a file is never seen with others. It is kept even if some are refused.
void finish_file(Placement& placement, Restorer& restorer, const Entry& entry) {
  try {
    restorer.finish_file(placement.file(), entry);
  } catch (const IoError&) {
    placement.keep();
    throw;
  }
  placement.keep();
}

bool is_whole_node(const Part& part) {
  return part.first && part.last && !is_later_name(part.entry);
}

}  // namespace

/// A file that comes in several parts.
struct Extractor::LargeFile {
  LargeFile(const File& parent, const Entry& entry)
      : directory{parent.open_at(".", O_PATH)}, placement{directory, entry} {}

  File directory;
  Placement placement;
};

Extractor::Extractor(const Reader& reader, WorkerPool& pool, ExtractPlan& plan, Observer& observer)
    : observer_{observer},
      plan_{plan},
      is_root_new_{!status_if_exists(plan.directory())},
      root_{make_directories(plan.directory())},
      known_root_{KnownDirectory::of(root_)},
      root_lock_{::openat(root_.descriptor(), ".", O_RDONLY | O_CLOEXEC), plan.directory()},
      tree_{root_},
      ahead_{reader,
             pool,
             {.in_order = [this](Part& part) { write_in_order(part); },
              .in_parallel = [this](std::span<Part> batch) { write_in_parallel(batch); },
              .wants_holes = true}} {
  is_alone_ = ::flock(root_lock_.descriptor(), LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK;
  ::flock(root_lock_.descriptor(), LOCK_SH | LOCK_NB);
}

Extractor::~Extractor() = default;

void Extractor::add(Entry entry, const Version& version) {
  if (!own_files_) {
    own_files_.emplace(version.store());
    origins_ = OwnFiles::of_origins(version.store());
    if (const std::optional<Entry> root =
            is_root_new_ && !plan_.strips() ? version.packed_root() : std::nullopt)
      give_attributes(*root, Role::parent);
    if (!is_root_new_ && is_alone_) remove_unplaced(root_);
  }
  const std::string destination{destination_of(entry.path)};
  if (plan_.collides(entry)) {
    ahead_.drain();
    tree_.forget();
  }
  if (destination.empty()) return;
  if (plan_.keeps_existing(entry)) return;
  try {
    add_parents(entry.path, version);
    refuse_if_own(destination);
    if (!entry.is_directory()) clashes_.claim(destination);
  } catch (const PathError& error) {
    return observer_.skipped(entry.path, error.what());
  } catch (const IoError&) {
    return observer_.failed(entry.path, std::current_exception());
  }
  note_foreign_xattrs(entry);
  add(std::move(entry));
}

Entry Extractor::at_destination(Entry directory) const {
  directory.path = std::string{destination_of(directory.path)};
  return directory;
}

void Extractor::refuse_if_own(std::string_view path) {
  const std::string_view parent = parent_of(path);
  if (!parent.empty() && parent != judged_.first) {
    const bool was_there = known_directories_.find(std::string{parent}) == was_there_before;
    judged_ = {std::string{parent},
               was_there ? KnownDirectory::of(tree_.directory(parent), *known_root_, parent) : nullptr};
  }
  const KnownDirectory* directory = parent.empty() ? known_root_.get() : judged_.second.get();
  if (directory == nullptr) return;
  const std::string name{path.empty() ? "." : name_of(path)};
  // A new file takes nothing from an origin.
  const auto replaces_file = [&] {
    const std::optional<struct stat> status = status_at_if_exists(tree_.directory(parent), name);
    return status && !S_ISDIR(status->st_mode);
  };
  if (own_files_->recognises(*directory, name) || (origins_->recognises(*directory, name) && replaces_file()))
    throw PathError{"is not extracted, since it would overwrite what the store is read from"};
}

void Extractor::add_parents(std::string_view path, const Version& version) {
  const std::string_view parent = parent_of(path);
  if (last_parent_ == parent) return;
  std::vector<std::string_view> missing;
  for (std::string_view above = parent;
       !destination_of(above).empty() && !known_directories_.find(std::string{destination_of(above)});
       above = parent_of(above))
    missing.push_back(above);
  for (; !missing.empty(); missing.pop_back()) {
    const std::optional<Entry> stored = version.find(missing.back());
    refuse_if_own(destination_of(missing.back()));
    if (stored && stored->is_directory()) make_directory(at_destination(*stored), Role::parent);
  }
  last_parent_ = parent;
}

void Extractor::note_foreign_xattrs(const Entry& entry) {
  if (has_noted_xattrs_ || entry.attributes.xattrs.empty()) return;
  for (const auto& [name, value] : decode_xattrs(entry.attributes.xattrs)) {
    if (is_linux_xattr(name) || std::exchange(has_noted_xattrs_, true)) continue;
    observer_.note(
        concat("extended attributes that Linux has no place for, such as ", name, ", are not extracted"));
  }
}

void Extractor::add(Entry entry) {
  if (entry.path.empty()) return;
  if (entry.is_directory()) {
    try {
      // Made-up attributes must not open a directory that the user has closed.
      make_directory(at_destination(entry), entry.stamp == Entry::implied ? Role::implied : Role::described);
    } catch (const IoError&) {
      observer_.failed(entry.path, std::current_exception());
    }
    return;
  }
  if (entry.attributes.linked) {
    const std::string key = encode(entry.id);
    const std::optional<std::string> first = first_names_.find(key);
    if (first == entry.path) return;
    if (first && plan_.still_has(*first, entry.id) && destination_of(*first) != destination_of(entry.path))
      return ahead_.add({.path = std::move(entry.path), .id = entry.id, .referent = FirstName{*first}});
    first_names_.set(key, entry.path);
  }
  ahead_.add(std::move(entry));
}

void Extractor::make_directory(const Entry& entry, Role role) {
  const File& parent = tree_.directory(parent_of(entry.path), ConfinedTree::Missing::create);
  const std::string name{name_of(entry.path)};
  const bool is_known = known_directories_.find(entry.path).has_value();
  try {
    Restorer::create_special(parent, name, entry);
  } catch (const IoError& error) {
    if (error.code != EEXIST) throw;
    const struct stat old = status_at(parent, name);
    if (S_ISDIR(old.st_mode)) {
      if (role == Role::described) Restorer::let_owner_write(parent, name);
      if (!is_known && is_alone_) remove_unplaced(tree_.directory(entry.path));
      if (!is_known) known_directories_.set(entry.path, was_there_before);
      if (role == Role::described) give_attributes(entry, role);
      return;
    }
    if (role == Role::parent) throw IoError{"open", join_path(parent.name(), name), ENOTDIR};
    if (::unlinkat(parent.descriptor(), name.c_str(), 0) != 0) throw IoError{"replace", entry.path, errno};
    Restorer::create_special(parent, name, entry);
  }
  known_directories_.set(entry.path, "");
  give_attributes(entry, role);
}

void Extractor::give_attributes(const Entry& directory, Role role) {
  directories_.add(concat(directory.path, '\0', encode(directory.attributes, directory.mtime)));
  if (role == Role::described) return;
  // A run after this one was killed would leave the directory as it finds it.
  set_metadata(Restorer::open_to_owner(directory));
}

void Extractor::set_metadata(const Entry& directory) {
  try {
    Restorer::set_metadata(tree_.directory(parent_of(directory.path)),
                           std::string{directory.path.empty() ? "." : name_of(directory.path)}, directory);
  } catch (const IoError&) {
    observer_.failed(directory.path.empty() ? "." : directory.path, std::current_exception());
  }
}

void Extractor::write_in_parallel(std::span<Part> parts) {
  ConfinedTree tree{root_};
  Restorer restorer;
  std::string_view last_parent;
  for (Part& part : parts) {
    if (part.error || (!is_whole_node(part) && part.bytes.empty())) continue;
    const Entry& entry = part.entry;
    try {
      if (!is_whole_node(part)) {
        // Each holds two descriptors until its turn comes. A piece that is left here is written then.
        static const size_t most_open = std::min<size_t>(descriptor_limit() / 32, 64);
        if (const auto large = large_file_of(part, tree, most_open))
          large->placement.file().write_at(part.offset, std::exchange(part.bytes, {}));
        continue;
      }
      if (const std::string_view parent = parent_of(destination_of(entry.path));
          std::exchange(last_parent, parent) != parent)
        restorer.forget_directory();
      const File& directory = tree.directory(last_parent, ConfinedTree::Missing::create);
      if (entry.is_file()) {
        Placement placement{directory, entry};
        if (part.hole) placement.file().truncate(entry.size);
        if (!part.bytes.empty()) placement.file().write(part.bytes);
        finish_file(placement, restorer, entry);
      } else {
        Placement placement{directory, name_of(entry.path), [&](const std::string& name) {
                              Restorer::create_special(directory, name, entry);
                            }};
        placement.keep();
        Restorer::set_metadata(directory, placement.name(), entry);
      }
    } catch (const IoError&) {
      part.error = std::current_exception();
    }
  }
}

void Extractor::write_in_order(Part& part) {
  try {
    if (part.error) std::rethrow_exception(part.error);
    if (is_later_name(part.entry)) {
      link(part.entry);
    } else if (!is_whole_node(part)) {
      write_piece(part);
    }
    observer_.advance(part.last ? 1 : 0, part.length);
  } catch (const Error&) {
    {
      const std::lock_guard lock{large_mutex_};
      large_files_.erase(failed_serial_ = part.serial);
    }
    if (part.entry.attributes.linked) failed_.insert(part.entry.id);
    observer_.failed(part.entry.path, std::current_exception());
  }
}

std::shared_ptr<Extractor::LargeFile> Extractor::large_file_of(const Part& part, ConfinedTree& tree,
                                                               size_t most_open) {
  const std::lock_guard lock{large_mutex_};
  if (const auto open = large_files_.find(part.serial); open != large_files_.end()) return open->second;
  if (part.serial == failed_serial_ || large_files_.size() >= most_open) return nullptr;
  const File& directory =
      tree.directory(parent_of(destination_of(part.entry.path)), ConfinedTree::Missing::create);
  return large_files_[part.serial] = std::make_shared<LargeFile>(directory, part.entry);
}

void Extractor::write_piece(const Part& part) {
  const std::shared_ptr<LargeFile> large = large_file_of(part, tree_);
  if (!large) return;
  large->placement.file().write_at(part.offset, part.bytes);
  if (!part.last) return;
  if (part.hole) large->placement.file().truncate(part.entry.size);
  Restorer restorer;
  finish_file(large->placement, restorer, part.entry);
  const std::lock_guard lock{large_mutex_};
  large_files_.erase(part.serial);
}

void Extractor::link(const Entry& entry) {
  const std::string& first_path = std::get<FirstName>(entry.referent).path;
  if (failed_.contains(entry.id))
    throw PathError{"is a hard link to ", first_path, ", which was not extracted"};
  ConfinedTree source_tree{root_};
  const File& source = source_tree.directory(parent_of(destination_of(first_path)));
  const File& directory =
      tree_.directory(parent_of(destination_of(entry.path)), ConfinedTree::Missing::create);
  const std::string first{name_of(first_path)};
  Placement{directory, name_of(entry.path),
            [&](const std::string& name) {
              if (::linkat(source.descriptor(), first.c_str(), directory.descriptor(), name.c_str(), 0) != 0)
                throw IoError{"link", entry.path, errno};
            }}
      .keep();
}

void Extractor::finish() {
  ahead_.drain();
  // Last and deepest first, since writing into a directory changes its time and may need a mode that it will
  // not have.
  while (auto record = directories_.next()) {
    Entry entry{.path = std::string{take_until(*record, '\0')}};
    Decoder{*record}(entry.attributes, entry.mtime);
    set_metadata(entry);
  }
}

}  // namespace sf
