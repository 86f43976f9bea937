#include "read/extractor.hpp"

#include <unistd.h>

#include "base/entry_path.hpp"
#include "io/metadata.hpp"

namespace sf {
namespace {

/// A later name of a node travels as an entry without a type, whose target is the first name.
bool is_later_name(const Entry& entry) {
  return entry.type() == 0;
}

bool is_whole_node(const Part& part) {
  return part.first && part.last && !is_later_name(part.entry);
}

}  // namespace

class Extractor::Placement {
 public:
  /// `create` makes the entry under the name that it is given.
  Placement(const File& directory, std::string_view name, bool in_parts,
            const std::function<void(const std::string&)>& create)
      : directory_{directory}, name_{name}, made_{in_parts ? temporary_name() : name_} {
    try {
      create(made_);
    } catch (const IoError& error) {
      if (error.code != EEXIST) throw;
      create(made_ = temporary_name());
    }
  }
  Placement(const Placement&) = delete;
  ~Placement() {
    if (!made_.empty()) ::unlinkat(directory_.descriptor(), made_.c_str(), 0);
  }

  void keep() {
    const int at = directory_.descriptor();
    const auto rename = [&] { return ::renameat(at, made_.c_str(), at, name_.c_str()) == 0; };
    if (made_ == name_) return made_.clear();
    const bool is_placed =
        rename() || (errno == EISDIR && ::unlinkat(at, name_.c_str(), AT_REMOVEDIR) == 0 && rename());
    if (!is_placed) throw IoError{"replace", name_, errno};
    // The destructor removes the temporary name, which a rename onto another name of the same file leaves.
  }
  const std::string& name() const { return name_; }

 private:
  const File& directory_;
  std::string name_;
  std::string made_;
};

/// A file whose parts arrive one after another.
struct Extractor::LargeFile {
  File directory;
  File file;
  std::optional<Placement> placement;
};

Extractor::Extractor(PartReader& parts, WorkerPool& pool, const std::string& directory, Observer& observer)
    : observer_{observer},
      root_{make_directories(directory)},
      tree_{root_},
      reader_{parts,
              pool,
              {.in_order = [this](Part& part) { write_in_order(part); },
               .in_parallel = [this](std::span<Part> batch) { write_whole(batch); },
               .wants_holes = true}} {}

Extractor::~Extractor() = default;

void Extractor::add(Entry entry) {
  if (entry.path.empty()) return;
  if (entry.is_directory()) {
    try {
      make_directory(entry);
    } catch (const IoError&) {
      observer_.failed(entry.path, std::current_exception());
    }
    return;
  }
  if (entry.attributes.linked) {
    const std::string key = encode(entry.id);
    const std::optional<std::string> first = first_names_.find(key);
    if (first == entry.path) return;
    if (first) return reader_.add({.path = std::move(entry.path), .id = entry.id, .target = *first});
    first_names_.set(key, entry.path);
  }
  reader_.add(std::move(entry));
}

void Extractor::make_directory(const Entry& entry) {
  const File& parent = tree_.directory(parent_of(entry.path), ConfinedTree::Missing::create);
  const std::string name{name_of(entry.path)};
  try {
    Restorer::create_special(parent, name, entry);
  } catch (const IoError& error) {
    if (error.code != EEXIST) throw;
    const struct stat old = status_at(parent, name);
    if (!S_ISDIR(old.st_mode)) {
      if (::unlinkat(parent.descriptor(), name.c_str(), 0) != 0) throw IoError{"replace", entry.path, errno};
      Restorer::create_special(parent, name, entry);
    } else if (entry.stamp == Entry::implied) {
      // Its attributes were made up, and must not open a directory that the user has closed.
      return;
    } else if ((old.st_mode & S_IRWXU) != S_IRWXU) {
      ::fchmodat(parent.descriptor(), name.c_str(), (old.st_mode & 07777) | S_IRWXU, AT_SYMLINK_NOFOLLOW);
    }
  }
  directories_.add(concat(entry.path, '\0', encode(entry.attributes, entry.mtime)));
}

void Extractor::write_whole(std::span<Part> parts) const {
  ConfinedTree tree{root_};
  Restorer restorer;
  std::string_view last_parent;
  for (Part& part : parts) {
    if (part.error || !is_whole_node(part)) continue;
    const Entry& entry = part.entry;
    try {
      if (std::exchange(last_parent, parent_of(entry.path)) != parent_of(entry.path))
        restorer.forget_directory();
      const File& directory = tree.directory(last_parent, ConfinedTree::Missing::create);
      File file;
      Placement placement{directory, name_of(entry.path), false, [&](const std::string& name) {
                            if (!entry.is_file()) return Restorer::create_special(directory, name, entry);
                            file = Restorer::create_file(directory, name, entry);
                          }};
      if (part.hole) file.truncate(entry.size);
      if (!part.bytes.empty()) file.write(part.bytes);
      placement.keep();
      if (file) {
        restorer.finish_file(file, entry);
      } else {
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
    } else if (!is_whole_node(part) && (part.first || large_)) {
      write_piece(part);
    }
    observer_.advance(part.last ? 1 : 0, part.length);
  } catch (const Error&) {
    large_.reset();
    if (part.entry.attributes.linked) failed_.insert(part.entry.id);
    observer_.failed(part.entry.path, std::current_exception());
  }
}

void Extractor::write_piece(const Part& part) {
  const Entry& entry = part.entry;
  if (part.first) {
    large_ = std::make_unique<LargeFile>();
    large_->directory =
        tree_.directory(parent_of(entry.path), ConfinedTree::Missing::create).open_at(".", O_PATH);
    large_->placement.emplace(large_->directory, name_of(entry.path), true, [&](const std::string& name) {
      large_->file = Restorer::create_file(large_->directory, name, entry);
    });
  }
  large_->file.write_at(part.offset, part.bytes);
  if (!part.last) return;
  const std::unique_ptr<LargeFile> done = std::move(large_);
  if (part.hole) done->file.truncate(entry.size);
  done->placement.value().keep();
  Restorer{}.finish_file(done->file, entry);
}

void Extractor::link(const Entry& entry) {
  if (failed_.contains(entry.id))
    throw PathError{"is a hard link to ", entry.target, ", which was not extracted"};
  ConfinedTree source_tree{root_};
  const File& source = source_tree.directory(parent_of(entry.target));
  const File& directory = tree_.directory(parent_of(entry.path), ConfinedTree::Missing::create);
  const std::string first{name_of(entry.target)};
  Placement{directory, name_of(entry.path), false,
            [&](const std::string& name) {
              if (::linkat(source.descriptor(), first.c_str(), directory.descriptor(), name.c_str(), 0) != 0)
                throw IoError{"link", entry.path, errno};
            }}
      .keep();
}

void Extractor::finish() {
  reader_.drain();
  // Last and deepest first, since writing into a directory changes its time and may need a mode that it will
  // not have.
  while (auto record = directories_.next()) {
    Entry entry{.path = std::string{take_until(*record, '\0')}};
    Decoder{*record}(entry.attributes, entry.mtime);
    try {
      Restorer::set_metadata(tree_.directory(parent_of(entry.path)), std::string{name_of(entry.path)}, entry);
    } catch (const IoError&) {
      observer_.failed(entry.path, std::current_exception());
    }
  }
}

}  // namespace sf
