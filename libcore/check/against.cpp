#include "check/against.hpp"

#include "format/entry_json.hpp"
#include "io/metadata.hpp"
#include "io/stat_queue.hpp"
#include "log/checkpoints.hpp"
#include "read/read_ahead.hpp"
#include "store/own_files.hpp"
#include "tree/cursor.hpp"

namespace sf {
namespace {

/// Empty if they agree.
std::string_view compare_attributes(const Entry& stored, const Entry& found) {
  if (stored.permissions() != found.permissions()) return "differs in its mode";
  if (stored.attributes.uid != found.attributes.uid || stored.attributes.gid != found.attributes.gid)
    return "differs in its owner";
  if (stored.attributes.xattrs != found.attributes.xattrs) return "differs in its extended attributes";
  return stored.is_directory() || stored.mtime == found.mtime ? "" : "differs in its mtime";
}

/// Throws PathError unless the file has the part's bytes, and stays as it is meanwhile.
void compare_bytes(const File& file, const Part& part) {
  thread_local Buffer found;
  const SourceState before = SourceState::of(file.status());
  bool is_equal = before.size == part.entry.size;
  uint64_t offset = part.offset;
  if (!part.hole || next_data_region(file, offset, offset + part.length).first < offset + part.length) {
    part.visit_bytes([&](std::string_view stored) {
      found.resize(stored.size());
      is_equal = is_equal && found.view(0, file.read_at(offset, found.data(), found.size())) == stored;
      offset += stored.size();
    });
  }
  if (!is_equal) throw PathError{"differs in its content"};
  if (!before.is_same_as(SourceState::of(file.status()), {.has_own_metadata = false}))
    throw PathError{"changed while it was being read"};
}

std::string choose_prefix(const Version& version, const AgainstRequest& request) {
  if (request.prefix) return request.prefix->str();
  const std::string as_operand = SplitName::of(request.directory).stored_path();
  const std::optional<Entry> stored = version.find(as_operand);
  if (!stored || !stored->is_directory()) return "";
  int votes = 0;
  int voters = 0;
  read_directory(open_directory(request.directory, O_RDONLY), [&](const char* name, unsigned char) {
    constexpr int most_voters = 1000;
    if (++voters <= most_voters)
      votes += (version.find(join_path(as_operand, name)) ? 1 : 0) - (version.find(name) ? 1 : 0);
  });
  return votes >= 0 ? as_operand : "";
}

class Comparison {
 public:
  Comparison(Store& store, const AgainstRequest& request, Observer& observer)
      : request_{request},
        observer_{observer},
        reader_{store, request.version},
        own_{store},
        own_mounts_{devices_of_mounts(store)},
        root_{open_directory(request.directory)},
        report_{reader_.txn(), choose_prefix(reader_, request)},
        stored_{reader_, {}, Detail::all},
        pool_{request.threads},
        ahead_{reader_,
               pool_,
               {.in_order = [this](const Part& part) { conclude(part); },
                .in_parallel = [this](std::span<Part> parts) { compare_contents(parts); },
                .wants_holes = true}},
        queue_{pool_, StatQueue::Depth::all_metadata,
               [this](const StatQueue::Item& item) { compare(item); }} {}

  AgainstReport run() {
    own_.add_linked_files(reader_.store());
    const SourceName top = SourceName::of(request_.directory + '/');
    if (own_.covers(*top.directory, top.name))
      throw Error{request_.directory, ": belongs to the store itself"};
    compare_top();
    walk_tree(top, report_.prefix,
              {.wants = [](const std::string&) { return true; },
               .enters =
                   [this](const SourceName& source, const std::string& path, FileIdentity identity) {
                     if (!std::ranges::contains(own_mounts_, identity.device))
                       return !own_.covers(*source.directory, source.name);
                     differs(path, "is a mount of this store, so deleting there removes from the store");
                     return false;
                   },
               .found =
                   [this](SourceName source, std::string path) {
                     if (own_.covers(*source.directory, source.name))
                       return differs(path, "belongs to the store itself");
                     queue_.add(std::move(source), std::move(path));
                   },
               .unreadable = [this](const SourceName&, const std::string& path,
                                    const IoError& error) { differs(path, error.cause()); }});
    queue_.drain();
    ahead_.drain();
    return report_;
  }

 private:
  std::string on_disk(std::string_view path) const {
    const std::string_view below = relative_to(path, report_.prefix);
    return below.empty() ? request_.directory : join_path(request_.directory, below);
  }

  void differs(std::string_view path, std::string_view how) {
    ++report_.different;
    observer_.skipped(on_disk(path), how);
  }

  /// A store that was not given the directory itself has no attributes for it.
  void compare_top() {
    const std::optional<Entry> stored =
        report_.prefix.empty() ? reader_.packed_root() : reader_.find(report_.prefix);
    if (!stored || request_.content_only) return;
    const File directory = root_.open_at(".", O_RDONLY);
    Entry found{.attributes = {.xattrs = read_xattrs(directory)}};
    describe(directory.status(), found);
    if (const std::string_view difference = compare_attributes(*stored, found); !difference.empty())
      differs(report_.prefix, difference);
  }

  void compare(const StatQueue::Item& item) {
    ++report_.entries;
    if (item.error) return fail(item.path, item.error);
    const Entry* stored = stored_.seek(item.path);
    if (stored == nullptr || (stored->is_file() && stored->attributes.origin)) {
      ++report_.missing;
      return observer_.skipped(on_disk(item.path),
                               stored == nullptr
                                   ? "is missing from the store"
                                   : "is only imported, so its content is missing from the store");
    }
    Entry found{.attributes = {.xattrs = item.xattrs}};
    describe(item.status, found);
    if (stored->type() != found.type())
      return differs(item.path, concat("differs: it is a ", type_name(found.type()), ", and a ",
                                       type_name(stored->type()), " in the store"));
    if (stored->target() != item.target || (found.is_file() && stored->size != found.size) ||
        stored->attributes.device != found.attributes.device)
      return differs(item.path, "differs in its content");
    const std::string_view difference = request_.content_only ? "" : compare_attributes(*stored, found);
    if (!difference.empty()) return differs(item.path, difference);
    if (stored->is_file()) ahead_.add(*stored);
  }

  void compare_contents(std::span<Part> parts) const {
    ConfinedTree tree{root_};
    for (Part& part : parts) {
      if (part.error) continue;
      const std::string_view path = relative_to(part.entry.path, report_.prefix);
      try {
        compare_bytes(tree.directory(parent_of(path))
                          .open_at(std::string{name_of(path)}.c_str(), O_RDONLY | O_NOFOLLOW | O_NONBLOCK),
                      part);
      } catch (const Error&) {
        part.error = std::current_exception();
      }
    }
  }

  void fail(std::string_view path, const std::exception_ptr& error) {
    try {
      std::rethrow_exception(error);
    } catch (const DamageError&) {
      ++report_.damaged;
    } catch (const Error&) {
      ++report_.different;
    }
    observer_.failed(on_disk(path), error);
  }

  void conclude(const Part& part) {
    if (part.error) return fail(part.entry.path, part.error);
    report_.bytes += part.length;
    observer_.advance(part.last ? 1 : 0, part.length);
  }

  const AgainstRequest& request_;
  Observer& observer_;
  Reader reader_;
  OwnFiles own_;
  std::vector<uint64_t> own_mounts_;
  File root_;
  AgainstReport report_;
  EntryCursor stored_;
  WorkerPool pool_;
  ReadAhead ahead_;
  StatQueue queue_;
};

}  // namespace

AgainstReport check_against(Store& store, const AgainstRequest& request, Observer& observer) {
  // What counts is what the log has, and not what a bundle remembers.
  store.follow_privately();
  const TxnId head = store.borrow()->fresh_state().head;
  store.log().check_head(*store.borrow(), head);
  if (store.storage().can_list()) Checkpointer{store.log()}.check_whole(head);
  return Comparison{store, request, observer}.run();
}

}  // namespace sf
