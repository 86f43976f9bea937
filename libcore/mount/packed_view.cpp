#include "mount/packed_view.hpp"

namespace sf {
namespace {

size_t weight_of(const Entry& entry) {
  return sizeof entry + 128 + entry.path.size() + entry.attributes.xattrs.size() +
         entry.stored_referent().size();
}

}  // namespace

PackedView::PackedView(const Reader& reader) : reader_{reader}, content_{reader}, ctimes_{reader.store()} {
  Store& store = reader.store();
  if (store.read([](Bundle& bundle) { return bundle.state().next.node.value; }) >> Handle::id_bits != 0) {
    throw Error{store.name(), ": has node ids of more than ", Handle::id_bits,
                " bits, and cannot be mounted"};
  }
}

std::optional<Entry> PackedView::find_kept(NodeId id, TxnId txn) const {
  return reader_.store().read([&](Bundle& bundle) { return find_any_name(bundle, id, txn); });
}

std::optional<Entry> PackedView::find(NodeId id) const {
  if (id == root_node) return root_entry();
  if (const auto known = entries_.find(id.value)) return *known;
  std::optional<Entry> found =
      reader_.read([&](Bundle& bundle) { return find_any_name(bundle, id, reader_.txn()); });
  if (found) entries_.insert(id.value, *found, weight_of(*found));
  return found;
}

Entry PackedView::resolve(Handle handle) const {
  if (std::optional<Entry> current = find(handle.id()); current && handle_of(*current).value == handle.value)
    return std::move(*current);
  if (std::optional<Entry> rescued = content_.find_rescued(handle)) return std::move(*rescued);
  const std::optional<TxnId> last = generations_.end_of(handle);
  std::optional<Entry> old = last ? find_kept(handle.id(), *last) : std::nullopt;
  if (!old) throw Refusal{ESTALE};
  return std::move(*old);
}

std::optional<Entry> PackedView::find_child(NodeId directory, std::string_view name) const {
  const std::optional<Entry> parent = find(directory);
  std::optional<Entry> child = parent ? reader_.find(join_path(parent->path, name)) : std::nullopt;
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
       reader_.read([&](Bundle& bundle) { return find_node(bundle, entry.id, reader_.txn()); }))
    names = {names.count + 1, std::max(names.last_written, name.born)};
  return *names_.insert(entry.id.value, names, 1);
}

void PackedView::visit_children(NodeId directory, std::string_view after, Detail detail,
                                const std::function<bool(std::string_view, const Entry&)>& visit) const {
  if (const auto counted = detail == Detail::identity ? counted_.find(directory.value) : nullptr) {
    Entry entry;
    for (auto child = std::ranges::upper_bound(*counted, after, {}, &CountedChild::name);
         child != counted->end(); ++child) {
      entry.id = child->id;
      entry.attributes.mode = child->mode;
      if (!visit(child->name, entry)) return;
    }
  } else if (const std::optional<Entry> parent = find(directory)) {
    reader_.visit_children(parent->path, after, detail, [&](const Entry& entry) {
      return visit(relative_to(entry.path, parent->path), entry);
    });
  }
}

std::optional<uint32_t> PackedView::count_subdirectories(NodeId directory) const {
  if (const auto known = subdirectories_.find(directory.value)) return *known;
  constexpr size_t most_entries = 20'000;
  std::vector<CountedChild> children;
  size_t weight = 128;
  uint32_t count = 0;
  visit_children(directory, "", Detail::identity, [&](std::string_view name, const Entry& child) {
    children.push_back({std::string{name}, child.id, child.attributes.mode});
    weight += sizeof(CountedChild) + name.size();
    count += child.is_directory() ? 1 : 0;
    return children.size() <= most_entries;
  });
  if (children.size() > most_entries) return *subdirectories_.insert(directory.value, std::nullopt, 1);
  counted_.insert(directory.value, std::move(children), weight);
  return *subdirectories_.insert(directory.value, count, 1);
}

std::string_view PackedView::read(Handle handle, const Entry& file, uint64_t offset, size_t length,
                                  Buffer& buffer) const {
  used_lately_.insert(file.id.value, true, 1);
  return content_.read(handle, file, offset, length, buffer);
}

void PackedView::rescue(const News& news) const {
  uint64_t budget = PackedContent::rescue_budget;
  for (const auto& [id, updated] : news.changed_files) {
    const auto cached = entries_.find(id);
    std::optional<Entry> known = cached ? std::optional{*cached} : std::nullopt;
    if (!known && used_lately_.find(id)) known = find_kept({id}, reader_.txn());
    if (known) content_.rescue(handle_of(*known), *known, budget);
  }
}

std::vector<Staleness> PackedView::settle_contested(const std::function<bool(NodeId)>& has_own_content) {
  std::vector<Staleness> stale;
  for (const NodeId id : generations_.settle_contested(has_own_content)) add_stale_names(reader_, id, stale);
  return stale;
}

void PackedView::advance(const News& news, const std::set<NodeId>& pending) {
  generations_.advance(reader_.txn(), news.changed_files, !news.is_incomplete, pending);
  if (news.is_incomplete) ctimes_.forget();
  const Timestamp now = Timestamp::now();
  for (const Staleness& stale : news.stale) ctimes_.note(stale.node.id(), now);
  for (const auto& [id, updated] : news.changed_files) ctimes_.note({id}, now);
  reader_ = reader_.at(news.txn);
  entries_.clear();
  names_.clear();
  subdirectories_.clear();
  counted_.clear();
  reader_.chunks().forget();
}

}  // namespace sf
