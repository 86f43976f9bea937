#include "copy/store_source.hpp"

#include "bundle/scratch_map.hpp"
#include "read/path_resolver.hpp"
#include "read/read_ahead.hpp"

namespace sf {
namespace {

/// Hands entries to a pack as the members of an archive.
class MemberFeed {
 public:
  MemberFeed(const Reader& reader, WorkerPool& pool, MemberSink& sink)
      : reader_{reader},
        pool_{pool},
        sink_{sink},
        ahead_{reader, pool, {.in_order = [this](Part& part) { add_read(part); }}} {}

  /// The directories above it come too, with their attributes.
  void add_named(const Entry& entry, bool with_contents) {
    std::vector<std::string> parents;
    for (std::string above{parent_of(entry.path)}; !above.empty() && !added_parents_.find(above);
         above = parent_of(above)) {
      added_parents_.set(above, "");
      parents.push_back(above);
    }
    std::ranges::reverse(parents);
    for (std::optional<Entry>& parent : reader_.find_all(parents)) {
      if (parent) add(std::move(*parent));
    }
    if (std::optional<Entry> root = entry.path.empty() ? reader_.packed_root() : std::nullopt) {
      root->path = ".";
      add(std::move(*root));
    }
    if (with_contents)
      return reader_.scan_tree(entry, Detail::all, [&](Entry& below) { add(std::move(below)); });
    if (!entry.path.empty()) add(entry);
  }

  void finish() { ahead_.drain(); }

 private:
  void add(Entry entry) {
    if (!sink_.wants(entry.path)) return;
    // A file of one chunk has no holes, and comes as one part.
    if (!entry.is_file() || entry.chunk || entry.size == 0 ||
        (entry.attributes.origin && entry.size <= max_chunk_size))
      return ahead_.add(std::move(entry));
    ahead_.drain();
    hand_over(entry, [&](ContentSink& into, const Entry&) {
      const auto take = [&](const Part& part) {
        if (part.error) throw MemberSink::Unreadable{part.error};
        if (!part.hole) put(part, into);
      };
      ReadAhead parts{reader_, pool_, {.in_order = take, .wants_holes = true}};
      parts.add(entry);
      parts.drain();
    });
  }

  static void put(const Part& part, ContentSink& into) {
    for (size_t at = 0; at < part.bytes.size(); at += MiB) {
      const std::string_view piece = part.bytes.substr(at, MiB);
      piece.copy(into.room(part.offset + at, piece.size()), piece.size());
    }
  }

  void add_read(const Part& part) {
    if (part.error) return sink_.fail(part.entry.path, part.error);
    hand_over(part.entry, [&](ContentSink& into, const Entry&) { put(part, into); });
  }

  void hand_over(const Entry& stored, const MemberSink::Read& read) {
    Entry member{
        .path = stored.path, .attributes = stored.attributes, .size = stored.size, .mtime = stored.mtime};
    member.attributes.origin = {};
    member.attributes.linked = false;
    if (stored.is_symlink()) member.set_target(stored.target());
    const std::optional<std::string> first =
        stored.attributes.linked ? first_names_.find(encode(stored.id)) : std::nullopt;
    if (first == stored.path) return;
    if (first) {
      member.size = 0;
      return sink_.add(std::move(member), *first, {});
    }
    bool is_whole = true;
    sink_.add(std::move(member), "", [&](ContentSink& into, const Entry& entry) {
      is_whole = false;
      read(into, entry);
      is_whole = true;
    });
    if (stored.attributes.linked && is_whole) first_names_.set(encode(stored.id), stored.path);
  }

  const Reader& reader_;
  WorkerPool& pool_;
  MemberSink& sink_;
  ScratchMap added_parents_;
  ScratchMap first_names_;
  ReadAhead ahead_;
};

/// Tells when a path has been missing from every store.
class Absences {
 public:
  explicit Absences(size_t stores) : stores_{stores} {}

  /// The stores come in order.
  bool is_in_none(const std::string& path, size_t store) {
    if (store > 0 && !lacking_.find(encode(uint64_t{store - 1}, path))) return false;
    if (store + 1 < stores_) lacking_.set(encode(uint64_t{store}, path), "");
    return store + 1 == stores_;
  }

 private:
  size_t stores_;
  ScratchMap lacking_;
};

void feed(const Reader& reader, const StoreSelection& selection, MemberSink& sink,
          const std::function<bool(const std::string&)>& is_in_none) {
  WorkerPool pool{selection.threads};
  MemberFeed members{reader, pool, sink};
  bool descends = true;
  PathResolver resolver{reader, pool, [&](PathResolver::Answer& answer) {
                          if (answer.entry) return members.add_named(*answer.entry, descends);
                          if (is_in_none(answer.given)) sink.fail(answer.given, answer.error());
                        }};
  if (selection.operands.empty() && selection.listed == nullptr) members.add_named(root_entry(), true);
  for (const std::string& operand : selection.operands) resolver.add(operand);
  resolver.drain();
  descends = false;
  if (selection.listed != nullptr) {
    for (SpillBuffer::RecordReader paths = selection.listed->records(); const auto path = paths.next();)
      resolver.add(std::string{*path});
  }
  resolver.drain();
  members.finish();
}

}  // namespace

std::vector<ArchiveSource> store_sources(const std::vector<StoreAddress>& addresses,
                                         const StoreSelection& selection) {
  const auto absences = std::make_shared<Absences>(addresses.size());
  std::vector<ArchiveSource> sources;
  for (const StoreAddress& address : addresses) {
    const auto store = std::make_shared<Store>(address);
    const auto is_in_none = [absences, number = sources.size()](const std::string& path) {
      return absences->is_in_none(path, number);
    };
    sources.push_back({[store, reader = Reader{*store, selection.version}, selection,
                        is_in_none](MemberSink& sink) { feed(reader, selection, sink, is_in_none); },
                       true});
  }
  return sources;
}

}  // namespace sf
