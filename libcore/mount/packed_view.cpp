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
    : snapshot_{store, version}, parts_{store}, ctimes_{store}, rescued_{rescue_budget} {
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
  const auto own_end = handle_ends_.find(handle.value);
  const auto common_end = generation_ends_.upper_bound(handle.generation());
  const bool is_known =
      common_end != generation_ends_.end() && handle.generation() >= oldest_known_generation_;
  if (own_end == handle_ends_.end() && !is_known) throw Refusal{ESTALE};
  const TxnId last = own_end != handle_ends_.end() ? own_end->second : common_end->second;
  std::optional<Entry> old =
      snapshot_.store().read([&](Bundle& bundle) { return find_any_name(bundle, handle.id(), last); });
  if (!old) throw Refusal{ESTALE};
  return std::move(*old);
}

std::optional<Entry> PackedView::find_child(NodeId directory, std::string_view name) const {
  const std::optional<Entry> parent = find(directory);
  std::optional<Entry> child = parent ? snapshot_.find(join_path(parent->path, name)) : std::nullopt;
  if (!child) return child;
  entries_.insert(child->id.value, *child, weight_of(*child));
  used_lately_.insert(child->id.value, true, 1);
  return child;
}

PackedView::Names PackedView::names_of(const Entry& entry) const {
  if (!entry.attributes.linked) return {1, entry.born};
  if (const auto known = names_.find(entry.id.value)) return *known;
  Names names{0, entry.born};
  for (const Entry& name :
       snapshot_.read([&](Bundle& bundle) { return find_node(bundle, entry.id, snapshot_.txn()); }))
    names = {names.count + 1, std::max(names.last_written, name.born)};
  return *names_.insert(entry.id.value, names, 1);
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
  used_lately_.insert(file.id.value, true, 1);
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
    if (std::holds_alternative<RootSet>(record)) news.stale.push_back({{}, ""});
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
    if (change->op == NodeOp::remove) news.changed_files.emplace(entry.id.value, false);
    if (change->op == NodeOp::update && entry.attributes.linked) add_names(entry.id, head, news.stale);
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
    const auto cached = entries_.find(id);
    std::optional<Entry> known = cached ? std::optional{*cached} : std::nullopt;
    if (!known && used_lately_.find(id))
      known = snapshot_.store().read(
          [&, node = NodeId{id}](Bundle& bundle) { return find_any_name(bundle, node, snapshot_.txn()); });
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

void PackedView::outdate(NodeId id, TxnId last_current) {
  handle_ends_[id.value | generation_of(id) << Handle::id_bits] = last_current;
  own_generations_[id.value] = last_generation_;
}

std::vector<Staleness> PackedView::settle_contested(const std::function<bool(NodeId)>& has_own_content) {
  std::vector<Staleness> stale;
  if (!contested_.empty()) ++last_generation_;
  for (const auto& [id, last_current] : std::exchange(contested_, {})) {
    if (has_own_content(id)) continue;
    outdate(id, last_current);
    add_names(id, snapshot_.txn(), stale);
  }
  return stale;
}

void PackedView::add_names(NodeId id, TxnId txn, std::vector<Staleness>& stale) const {
  snapshot_.store().read([&](Bundle& bundle) {
    for (const Entry& name : find_node(bundle, id, txn)) {
      stale.push_back({{find_entry(bundle, parent_of(name.path), txn).value_or(root_entry()).id.value},
                       std::string{name_of(name.path)}});
    }
  });
}

void PackedView::advance(const News& news, const std::set<NodeId>& pending) {
  const bool is_crowded = handle_ends_.size() > most_tracked_changes;
  if (news.is_incomplete || is_crowded) {
    std::unordered_map<uint64_t, uint64_t> kept;
    for (const NodeId id : pending) kept[id.value] = generation_of(id);
    own_generations_ = std::move(kept);
    if (is_crowded) {
      // Handles that lose their end would be taken for a later version, so they go stale.
      handle_ends_.clear();
      oldest_known_generation_ = last_generation_ + 1;
    }
    generation_ends_[common_generation_ = ++last_generation_] = snapshot_.txn();
  }
  if (news.is_incomplete) ctimes_.forget();
  const Timestamp now = Timestamp::now();
  for (const Staleness& stale : news.stale) ctimes_.note(stale.node.id(), now);
  for (const auto& [id, updated] : news.changed_files) ctimes_.note({id}, now);
  if (!news.changed_files.empty()) ++last_generation_;
  for (const auto& [id, updated] : news.changed_files) {
    if (!updated) {
      handle_ends_[id | generation_of({id}) << Handle::id_bits] = snapshot_.txn();

    } else if (pending.contains({id})) {
      contested_.emplace(NodeId{id}, snapshot_.txn());
    } else {
      outdate({id}, snapshot_.txn());
    }
  }
  snapshot_ = {snapshot_.store(), news.txn};
  entries_.clear();
  names_.clear();
  parts_.chunks().forget();
}

}  // namespace sf
