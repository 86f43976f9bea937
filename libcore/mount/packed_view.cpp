#include "mount/packed_view.hpp"

namespace sf {
namespace {

constexpr uint64_t window_size = 512 * KiB;
constexpr uint64_t rescue_budget = 256 * MiB;
constexpr size_t most_tracked_changes = 500'000;

size_t weight_of(const Entry& entry) {
  return sizeof entry + 128 + entry.path.size() + entry.attributes.xattrs.size() + entry.target.size();
}

}  // namespace

PackedView::PackedView(Store& store, const std::string& version)
    : snapshot_{store, version}, parts_{store}, generations_{snapshot_.txn()}, rescued_{rescue_budget} {
  if (store.read([](Bundle& bundle) { return bundle.state().next.node.value; }) >> Handle::id_bits != 0) {
    throw Error{store.path(), ": has node ids of more than ", Handle::id_bits,
                " bits, and cannot be mounted"};
  }
}

uint64_t PackedView::generation_of(NodeId id) const {
  const auto own = own_generations_.find(id.value);
  return own != own_generations_.end() ? own->second : common_generation_;
}

Handle PackedView::handle_of(const Entry& entry) const {
  return {entry.id.value | (entry.is_directory() ? 0 : generation_of(entry.id) << Handle::id_bits)};
}

std::optional<Entry> PackedView::find(NodeId id) const {
  if (id == root_node) return root_entry();
  if (const auto known = entries_.find(id.value)) return *known;
  std::optional<Entry> found =
      snapshot_.read([&](Bundle& bundle) { return find_any_name(bundle, id, snapshot_.txn()); });
  if (found) entries_.insert(id.value, *found, weight_of(*found));
  return found;
}

Entry PackedView::resolve(Handle handle) const {
  if (std::optional<Entry> current = find(handle.id()); current && handle_of(*current).value == handle.value)
    return std::move(*current);
  if (const auto rescued = rescued_.find(handle.value)) return rescued->entry;
  if (handle.generation() >= generations_.size()) throw Refusal{ESTALE};
  const TxnId since = generations_[handle.generation()];
  return snapshot_.store().read([&](Bundle& bundle) {
    std::optional<Entry> old = find_node_since(bundle, handle.id(), since);
    // Once rows have expired, a later one may be another content than the handle stands for.
    if (!old || (old->born > since && bundle.state().retention.horizon > since)) throw Refusal{ESTALE};
    return std::move(*old);
  });
}

std::optional<Entry> PackedView::find_child(NodeId directory, std::string_view name) const {
  const std::optional<Entry> parent = find(directory);
  std::optional<Entry> child = parent ? snapshot_.find(join_path(parent->path, name)) : std::nullopt;
  if (child) entries_.insert(child->id.value, *child, weight_of(*child));
  return child;
}

uint32_t PackedView::count_names(const Entry& entry) const {
  if (!entry.attributes.linked) return 1;
  if (const auto known = name_counts_.find(entry.id.value)) return *known;
  const size_t count =
      snapshot_.read([&](Bundle& bundle) { return find_node(bundle, entry.id, snapshot_.txn()).size(); });
  return *name_counts_.insert(entry.id.value, static_cast<uint32_t>(count), 1);
}

std::string_view PackedView::read_range(const Entry& file, uint64_t offset, size_t length,
                                        Buffer& buffer) const {
  Part part{.entry = file, .offset = offset, .length = length};
  parts_.read({&part, 1}, buffer);
  if (part.error) std::rethrow_exception(part.error);
  return part.bytes;
}

std::string_view PackedView::read(Handle handle, const Entry& file, uint64_t offset, size_t length,
                                  Buffer& buffer) const {
  if (offset >= file.size) return {};
  length = std::min<uint64_t>(length, file.size - offset);
  if (const auto rescued = rescued_.find(handle.value); rescued && same_content(rescued->entry, file)) {
    buffer.resize(length);
    return buffer.view(0, rescued->content.read_at(offset, buffer.data(), length));
  }
  if (length == file.size || file.attributes.origin) return read_range(file, offset, length, buffer);
  // The kernel's requests do not end where chunks do, so neighbours would decode each chunk twice.
  const uint64_t window = file.chunk ? file.size : window_size;
  buffer.resize(0);
  for (uint64_t at = offset; at < offset + length; at = offset + buffer.size()) {
    const uint64_t start = at - at % window;
    const std::string key = encode(file.chunk, file.extents, file.size, start);
    auto bytes = windows_.find(key);
    if (!bytes) {
      Buffer scratch;
      try {
        bytes = windows_.insert(
            key, std::string{read_range(file, start, std::min(window, file.size - start), scratch)}, window);
      } catch (const DamageError&) {
        // The damage may lie outside what was asked for.
        return read_range(file, offset, length, buffer);
      }
    }
    buffer.append(std::string_view{*bytes}.substr(at - start, offset + length - at));
  }
  return buffer.view();
}

PackedView::News PackedView::read_news(TxnId head, const std::function<bool(TxnId)>& is_own) const {
  News news{.txn = head};
  const auto note = [&](const Record& record) {
    const auto* change = std::get_if<NodeChange>(&record);
    news.is_incomplete |= news.stale.size() > most_tracked_changes;
    if (change == nullptr || news.is_incomplete) return;
    const Entry& entry = change->entry;
    if (change->op != NodeOp::update || !entry.is_directory())
      news.stale.push_back({{change->parent.value}, std::string{name_of(entry.path)}});
    if (change->op == NodeOp::move)
      news.stale.push_back({{change->from_parent.value}, std::string{name_of(change->from)}});
    if (change->op != NodeOp::create && (entry.is_directory() || change->op != NodeOp::update))
      news.stale.push_back({handle_of(entry), ""});
    if (!entry.is_directory() && change->op == NodeOp::update) news.changed_files[entry.id.value] = true;
    if (entry.is_file() && change->op == NodeOp::remove) news.changed_files.emplace(entry.id.value, false);
    if (change->op != NodeOp::update || !entry.attributes.linked) return;
    snapshot_.store().read([&](Bundle& bundle) {
      for (const Entry& name : find_node(bundle, entry.id, head)) {
        news.stale.push_back(
            {{find_entry(bundle, parent_of(name.path), head).value_or(root_entry()).id.value},
             std::string{name_of(name.path)}});
      }
    });
  };
  try {
    news.is_incomplete |= !snapshot_.store().log().replay(snapshot_.txn(), head, note,
                                                          [&](TxnId each) { return !is_own(each); });
  } catch (const Error&) {
    news.is_incomplete = true;
  }
  return news;
}

void PackedView::copy_content(const Entry& file, uint64_t size, const File& into) const {
  Buffer buffer;
  parts_.split(file, 0, size, [&](uint64_t offset, uint64_t length, bool hole) {
    if (!hole) into.write_at(offset, read_range(file, offset, length, buffer));
  });
  into.truncate(size);
}

void PackedView::rescue(const News& news) const {
  uint64_t copied = 0;
  for (const auto& [id, updated] : news.changed_files) {
    const auto known = entries_.find(id);
    // The second term bounds the number of open copies.
    const uint64_t weight = known ? known->size + rescue_budget / 256 : 0;
    if (!known || !known->is_file() || known->attributes.origin || copied + weight > rescue_budget) continue;
    copied += weight;
    try {
      Rescued copy{*known, File::temporary()};
      copy_content(*known, known->size, copy.content);
      rescued_.insert(handle_of(*known).value, std::move(copy), weight);
    } catch (const Error&) {
      // A read of the file will say what is wrong with it.
      continue;
    }
  }
}

void PackedView::advance(const News& news, const std::set<NodeId>& pending) {
  const auto new_generation = [&] {
    if (generations_.back() != news.txn) generations_.push_back(news.txn);
    return generations_.size() - 1;
  };
  if (news.is_incomplete || own_generations_.size() > most_tracked_changes) {
    std::unordered_map<uint64_t, uint64_t> kept;
    for (const NodeId id : pending) kept[id.value] = generation_of(id);
    own_generations_ = std::move(kept);
    common_generation_ = new_generation();
  }
  for (const auto& [id, updated] : news.changed_files) {
    if (updated && !pending.contains(NodeId{id})) own_generations_[id] = new_generation();
  }
  snapshot_ = {snapshot_.store(), news.txn};
  entries_.clear();
  name_counts_.clear();
  parts_.chunks().forget();
}

}  // namespace sf
