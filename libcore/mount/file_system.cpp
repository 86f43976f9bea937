#include "mount/file_system.hpp"

#include <unistd.h>

#include "base/posix_acl.hpp"
#include "io/metadata.hpp"

namespace sf {

FileSystem::FileSystem(Store& store, const std::string& version)
    : store_{store}, is_pinned_{!version.empty()}, packed_{Reader{store, version}}, root_{root_entry()} {
  root_.attributes.uid = ::geteuid();
  root_.attributes.gid = ::getegid();
  root_.mtime = Timestamp::now();
  take_packed_root();
}

void FileSystem::take_packed_root() {
  const std::optional<Entry> packed = packed_.version().packed_root();
  if (!packed || packed->born == root_.born) return;
  root_ = *packed;
  root_.id = root_node;
  // Whoever can read the store must get into a mount of their own.
  if (::geteuid() != 0) root_.attributes.uid = ::geteuid();
}

bool FileSystem::has_access_lists() {
  return store_.read([](Bundle& bundle) { return has_xattr(bundle, access_list_key); });
}

template <class Read>
auto FileSystem::reading(Read read) {
  for (int attempt = 1;; ++attempt) {
    try {
      const std::shared_lock lock{state_};
      return read();
    } catch (const ExpiredError&) {
      if (is_pinned_ || attempt == 8) throw;
    }
    const std::lock_guard lock{changing_};
    advance(Version{store_}.txn(), {});
  }
}

Node FileSystem::with_spooled_state(Node node) const {
  if (node.entry.id == root_node) node.entry = root_;
  if (node.entry.is_directory()) node.directory_links = overlay_.links_of_directory(node.entry.id);
  if (!node.is_spooled) return node;
  const auto open = open_.find(node.entry.id);
  const struct stat status = open != open_.end() && open->second.spooled
                                 ? open->second.spooled->status()
                                 : status_at(*spooled_files_, SpoolDirectory::file_name(node.entry.id));
  node.entry.size = static_cast<uint64_t>(status.st_size);
  node.entry.mtime = Timestamp::from(status.st_mtim);
  node.ctime = std::max(node.ctime, Timestamp::from(status.st_ctim));
  return node;
}

std::shared_ptr<const File> FileSystem::find_spooled_file(NodeId id) const {
  const auto open = open_.find(id);
  if (open != open_.end() && open->second.spooled) return open->second.spooled;
  return std::make_shared<File>(spooled_files_->open_at(SpoolDirectory::file_name(id).c_str(), O_RDWR));
}

Node FileSystem::node(Handle handle) {
  return reading([&] { return with_spooled_state(overlay_.resolve(handle)); });
}

std::optional<Node> FileSystem::look_up(Handle directory, std::string_view name) {
  return reading([&]() -> std::optional<Node> {
    std::optional<Node> child = overlay_.find_child(directory.id(), name);
    return child ? std::optional{with_spooled_state(std::move(*child))} : std::nullopt;
  });
}

std::vector<Node> FileSystem::child_nodes(Handle directory, std::string_view after, size_t limit) {
  return reading([&] {
    std::vector<Node> nodes = overlay_.child_nodes(directory.id(), after, limit);
    for (Node& node : nodes) node = with_spooled_state(std::move(node));
    return nodes;
  });
}

std::vector<Child> FileSystem::children(Handle directory, std::string_view after, size_t limit) {
  return reading([&] { return overlay_.children(directory.id(), after, limit); });
}

std::vector<std::string> FileSystem::names_ever_of(NodeId id) {
  return reading([&] { return overlay_.names_ever_of(id); });
}

NodeId FileSystem::parent_of_directory(Handle directory) {
  try {
    return directory.id() == root_node
               ? root_node
               : reading([&] { return overlay_.parent_of_directory(directory.id()); });
  } catch (const Refusal&) {
    return root_node;
  }
}

std::string_view FileSystem::read(Handle handle, uint64_t offset, size_t length, Buffer& buffer) {
  const auto [found, spooled] = reading([&] {
    Node resolved = overlay_.resolve(handle);
    auto file = resolved.is_spooled ? find_spooled_file(handle.id()) : nullptr;
    return std::pair{std::move(resolved), std::move(file)};
  });
  if (!spooled) {
    try {
      return packed_.read(handle, found.entry, offset, length, buffer);
    } catch (const Error& error) {
      throw Error{found.entry.path, ": ", error.what()};
    }
  }
  buffer.resize(length);
  return buffer.view(0, spooled->read_at(offset, buffer.data(), length));
}

void FileSystem::advance(TxnId head, const std::function<bool(TxnId)>& is_own,
                         const std::function<void()>& also) {
  News news;
  if (head > packed_.version().txn()) {
    news = read_news(
        packed_.version(), head, packed_.generations(), is_own ? is_own : [](TxnId) { return false; });
    packed_.rescue(news);
  }
  const std::unique_lock lock{state_};
  if (news.txn) packed_.advance(news, overlay_.pending_ids());
  if (also) also();
  if (news.txn && !overlay_.is_pending(root_node)) take_packed_root();
  std::ranges::move(news.stale, std::back_inserter(stale_));
}

std::vector<Staleness> FileSystem::follow_bundle() {
  const std::lock_guard lock{changing_};
  if (const TxnId head = Version{store_}.txn(); head > packed_.version().txn()) advance(head, {});
  return std::exchange(stale_, {});
}

void FileSystem::show(const std::function<void(Overlay&)>& change) {
  const std::unique_lock lock{state_};
  change(overlay_);
  if (overlay_.is_pending(root_node)) root_ = overlay_.resolve({}).entry;
}

void FileSystem::show_spooled(const Node& node, const std::shared_ptr<const File>& file) {
  show([&](Overlay& overlay) {
    overlay.set_node(node);
    if (const auto open = open_.find(node.entry.id); open != open_.end()) open->second.spooled = file;
  });
}

void FileSystem::show_merge(const std::function<bool(TxnId)>& is_own, const std::vector<SpoolOp>& pending) {
  advance(Version{store_}.txn(), is_own, [&] { show_pending(pending); });
}

// Only files that are open or have failed are left.
void FileSystem::show_pending(const std::vector<SpoolOp>& pending) {
  std::ranges::move(packed_.settle_contested([&](NodeId id) { return overlay_.is_spooled(id); }),
                    std::back_inserter(stale_));
  for (const NodeId id : overlay_.pending_ids()) {
    // A node without names may have lost its file.
    if (const Node& node = overlay_.pending_node(id); node.names > 0)
      packed_.note_ctime(id, with_spooled_state(node).ctime);
  }
  overlay_.clear([&](const Node& node) { return node.names == 0 && open_.contains(node.entry.id); });
  for (const SpoolOp& op : pending) {
    if (op.kind == SpoolOp::Kind::remove) continue;
    const Handle handle = packed_.handle_of(op.entry);
    const std::optional<Entry> packed =
        op.kind == SpoolOp::Kind::update ? packed_.find(op.entry.id) : std::nullopt;
    const uint32_t names = packed                           ? packed_.count_names(*packed)
                           : op.kind == SpoolOp::Kind::link ? overlay_.resolve(handle).names + 1
                                                            : 1;
    overlay_.restore_node({handle, op.entry, names, true, packed_.ctime_of(op.entry)});
    const std::optional<Entry> parent =
        packed ? std::nullopt : packed_.version().find(parent_of(op.entry.path));
    if (parent) overlay_.set_name(parent->id, std::string{name_of(op.entry.path)}, op.entry.id);
  }
  for (auto& [id, open] : open_) {
    if (!overlay_.is_pending(id)) open.spooled = nullptr;
  }
}

void FileSystem::note_open(NodeId id, bool writes) {
  const std::unique_lock lock{state_};
  auto spooled = overlay_.is_spooled(id) ? find_spooled_file(id) : nullptr;
  OpenFile& open = open_[id];
  if (spooled) open.spooled = std::move(spooled);
  ++open.handles;
  if (writes) ++open.writers;
}

std::optional<uint64_t> FileSystem::note_closed(NodeId id, bool wrote) {
  const std::unique_lock lock{state_};
  OpenFile& open = open_.at(id);
  const bool is_done = wrote && --open.writers == 0 && open.spooled;
  const std::optional<uint64_t> size = is_done ? std::optional{open.spooled->size()} : std::nullopt;
  if (--open.handles == 0) open_.erase(id);
  return size;
}

std::set<NodeId> FileSystem::nodes_being_written() const {
  const std::shared_lock lock{state_};
  std::set<NodeId> nodes;
  for (const auto& [id, open] : open_) {
    if (open.writers > 0) nodes.insert(id);
  }
  return nodes;
}

std::shared_ptr<const File> FileSystem::open_spooled_file(NodeId id) const {
  const std::shared_lock lock{state_};
  return open_.at(id).spooled;
}

std::shared_ptr<const File> FileSystem::spooled_file(NodeId id) const {
  const std::shared_lock lock{state_};
  return find_spooled_file(id);
}

}  // namespace sf
