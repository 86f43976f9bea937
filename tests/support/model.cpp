#include "support/model.hpp"

#include <ranges>

#include "bundle/catalog.hpp"
#include "io/directory.hpp"

namespace sf::test {
namespace {

bool has_children(const Tree& tree, const std::string& path) {
  const auto next = tree.lower_bound(path + '/');
  return next != tree.end() && next->first.starts_with(path + '/');
}

/// For each name, the first name of its node.
template <class Node>
std::map<std::string, std::string> first_names(const std::map<std::string, Node>& nodes) {
  std::map<Node, std::string> first;
  std::map<std::string, std::string> names;
  for (const auto& [path, node] : nodes) names[path] = first.emplace(node, path).first->second;
  return names;
}

/// Gives each member its metadata on the way to the real sink.
class MetadataSetter final : public MemberSink {
 public:
  MetadataSetter(MemberSink& sink, const MetadataByPath& metadata) : sink_{sink}, metadata_{metadata} {}

  void add(Entry entry, const std::string& link_to, const Read& read) override {
    metadata_.at(entry.path).apply_to(entry);
    sink_.add(std::move(entry), link_to, read);
  }
  bool wants(const std::string& name) override { return sink_.wants(name); }
  void fail(std::string_view name, const std::exception_ptr& error) override { sink_.fail(name, error); }
  void note(std::string_view message) override { sink_.note(message); }
  void hold_until_end() override { sink_.hold_until_end(); }

 private:
  MemberSink& sink_;
  const MetadataByPath& metadata_;
};

}  // namespace

Model::Model(StoreAddress address, uint64_t seed) : address_{std::move(address)}, random_{seed} {
  const Store created{address_, Store::IfAbsent::create};
  uses_xattrs_ = keeps_user_xattrs(directory_of(address_.bundle));
}

TxnId Model::head() const {
  Store store{address_};
  return Version{store}.txn();
}

// Few names, so that they collide, and such that byte order differs from tree order.
std::string Model::random_path() {
  const std::array<std::string, 6> names{"a", "a.b", "a0", "b", "n\xe9", "c d"};
  std::string path = names[pick(names.size())];
  for (uint64_t depth = pick(3); depth > 0; --depth) path += '/' + names[pick(names.size())];
  return path;
}

std::string Model::existing_path() {
  return now_.tree.empty()
             ? random_path()
             : std::next(now_.tree.begin(), static_cast<ptrdiff_t>(pick(now_.tree.size())))->first;
}

std::string Model::random_content() {
  switch (pick(10)) {
    case 0: return "/";
    case 1: return "->" + random_path();
    case 2: return "";
    case 3: return noise(300 * KiB, pick(2)) + noise(pick(2) * 100 * KiB, pick(4));
    case 4: return concat("text ", std::string(pick(5000), 'x'));
    default: return '.' + noise(1000 * (1 + pick(3)), pick(6));
  }
}

// Few values, so that entries often differ in one thing only.
Metadata Model::random_metadata(const std::string& content) {
  const auto one_of = [&]<class Value>(std::initializer_list<Value> values) {
    return values.begin()[pick(values.size())];
  };
  Metadata metadata{.permissions = 0777, .uid = ::geteuid(), .gid = ::getegid()};
  if (::geteuid() == 0) {
    metadata.uid = one_of({0U, 1000U, 3'000'000U});
    metadata.gid = one_of({0U, 100U, 3'000'001U});
  }
  metadata.mtime = {one_of({-2, 0, 1'700'000'000}) + (pick(8) == 0 ? int64_t{1} << 32 : 0),
                    one_of({0U, 5U, 999'999'999U})};
  // A symlink has no permissions or user attributes of its own.
  if (content.starts_with("->")) return metadata;
  metadata.permissions =
      content == "/" ? one_of({0755U, 0700U, 02775U, 01777U}) : one_of({0644U, 0600U, 0444U, 06755U});
  for (const char* name : {"user.a", "user.n\xe9=x"}) {
    if (uses_xattrs_ && pick(3) == 0)
      metadata.xattrs[name] = one_of({std::string{}, std::string{"text"}, std::string{"\0\xff\n", 3}});
  }
  return metadata;
}

bool Model::can_place(const std::string& path) const {
  for (size_t slash = path.find('/'); slash != std::string::npos; slash = path.find('/', slash + 1)) {
    if (const auto above = now_.tree.find(path.substr(0, slash));
        above != now_.tree.end() && above->second != "/")
      return false;
  }
  return true;
}

void Model::place(const std::string& path, const std::string& content, const Metadata& metadata,
                  uint64_t node) {
  for (size_t slash = path.find('/'); slash != std::string::npos; slash = path.find('/', slash + 1)) {
    const std::string above = path.substr(0, slash);
    if (!now_.tree.emplace(above, "/").second) continue;
    now_.nodes[above] = next_node_++;
    // A parent that nothing describes takes the owner and time of its first entry.
    now_.metadata[above] = {0755, metadata.uid, metadata.gid, metadata.mtime};
  }
  now_.tree[path] = content;
  now_.nodes[path] = node;
  now_.metadata[path] = metadata;
}

void Model::forget(const std::string& path) {
  now_.tree.erase(path);
  now_.nodes.erase(path);
  now_.metadata.erase(path);
}

size_t Model::send(const Tree& batch, const MetadataByPath& metadata) {
  PackRequest request = request_for(batch);
  request.archives[0].read = [&, read = request.archives[0].read](MemberSink& sink) {
    MetadataSetter setter{sink, metadata};
    read(setter);
  };
  request.content.dedup = pick(3) != 0;
  Store store{address_};
  Complaints complaints;
  pack(store, request, complaints);
  return complaints.skips.size();
}

void Model::write() {
  Tree batch;
  for (uint64_t count = 1 + pick(5); count > 0; --count) batch[random_path()] = random_content();
  MetadataByPath metadata;
  size_t refusals = 0;
  std::vector<std::string> unsent;
  for (const auto& [path, content] : batch) {
    const bool has_same_content = now_.tree.contains(path) && now_.tree[path] == content;
    metadata[path] = has_same_content && pick(2) == 0 ? now_.metadata[path] : random_metadata(content);
    if (!can_place(path) || (content != "/" && has_children(now_.tree, path))) {
      ++refusals;
    } else if (!has_same_content || now_.metadata[path] != metadata[path]) {
      place(path, content, metadata[path], next_node_++);
    } else if (std::ranges::count(now_.nodes | std::views::values, now_.nodes[path]) > 1) {
      // Whether an equal member keeps a link depends on the other members, which is tested elsewhere.
      unsent.push_back(path);
    }
  }
  for (const std::string& path : unsent) batch.erase(path);
  EXPECT_EQ(send(batch, metadata), refusals);
}

// One thing changes and the content does not, which is the change that is easiest to overlook.
void Model::touch() {
  const std::string path = existing_path();
  if (!now_.tree.contains(path)) return;
  const std::string content = now_.tree[path];
  const Metadata other = random_metadata(content);
  Metadata metadata = now_.metadata[path];
  switch (pick(6)) {
    case 0: metadata.permissions = other.permissions; break;
    case 1: metadata.uid = other.uid; break;
    case 2: metadata.gid = other.gid; break;
    case 3: metadata.mtime.seconds = other.mtime.seconds; break;
    case 4: metadata.mtime.nanoseconds = other.mtime.nanoseconds; break;
    default: metadata.xattrs = other.xattrs;
  }
  if (metadata == now_.metadata[path]) return;
  place(path, content, metadata, next_node_++);
  EXPECT_EQ(send({{path, content}}, {{path, metadata}}), 0U);
}

void Model::link() {
  const std::string from = existing_path();
  const std::string to = random_path();
  if (!now_.tree.contains(from) || now_.tree[from] == "/" || now_.tree.contains(to) || !can_place(to)) return;
  place(to, now_.tree[from], now_.metadata[from], now_.nodes[from]);
  Store store{address_};
  pack(store, {.archives = {{[&](MemberSink& sink) {
                 sink.add({.path = to, .attributes = {.mode = S_IFREG}}, from, {});
               }}}},
       strict());
}

void Model::erase() {
  const std::string top = existing_path();
  const auto is_gone = [&](const auto& entry) {
    return entry.first == top || entry.first.starts_with(top + '/');
  };
  std::erase_if(now_.tree, is_gone);
  std::erase_if(now_.nodes, is_gone);
  std::erase_if(now_.metadata, is_gone);
  remove(address_, top);
}

void Model::move() {
  const std::string from = existing_path();
  const std::string to = random_path();
  if (now_.tree.contains(to)) return;
  const bool is_valid = now_.tree.contains(from) && can_place(to) && !to.starts_with(from + '/');
  for (const auto& [path, content] : is_valid ? now_.tree : Tree{}) {
    if (path != from && !path.starts_with(from + '/')) continue;
    place(to + path.substr(from.size()), content, now_.metadata[path], now_.nodes[path]);
    forget(path);
  }
  Store store{address_};
  Complaints complaints;
  move_paths(store, {{from}, to}, complaints);
  EXPECT_EQ(complaints.skips.size(), is_valid ? 0U : 1U);
}

void Model::restore() {
  versions_.erase(TxnId{});
  if (versions_.empty()) return;
  const auto& [txn, state] = *std::next(versions_.begin(), static_cast<ptrdiff_t>(pick(versions_.size())));
  Store store{address_};
  if (!store.read([&, &version = txn](Bundle& bundle) { return is_version_whole(bundle, version); })) {
    EXPECT_THROW(roll_back(store, {concat(txn)}), ExpiredError);
    return;
  }
  roll_back(store, {concat(txn)});
  now_ = state;
}

void Model::change() {
  constexpr std::array steps{&Model::write, &Model::write, &Model::write, &Model::write, &Model::touch,
                             &Model::touch, &Model::touch, &Model::touch, &Model::link,  &Model::link,
                             &Model::move,  &Model::move,  &Model::move,  &Model::erase, &Model::restore};
  (this->*steps[pick(steps.size())])();
  remember();
}

void Model::expect_equal(const Version& version, const State& expected) {
  std::map<std::string, NodeId> nodes;
  version.scan({}, Detail::all, [&](const Entry& entry) { nodes[entry.path] = entry.id; });
  SCOPED_TRACE(concat("at transaction ", version.txn()));
  EXPECT_EQ(first_names(nodes), first_names(expected.nodes));
  EXPECT_TRUE(read_tree(version) == expected.tree);
  expect_same_metadata(read_metadata(version), expected.metadata);
}

}  // namespace sf::test
