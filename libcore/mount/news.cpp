#include "mount/news.hpp"

namespace sf {

News read_news(const Version& known, TxnId head, const Generations& generations,
               const std::function<bool(TxnId)>& is_own) {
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
      news.stale.push_back({generations.handle_of(entry), ""});
    if (!entry.is_directory() && change->op == NodeOp::update) news.changed_files[entry.id.value] = true;
    if (change->op == NodeOp::remove) news.changed_files.emplace(entry.id.value, false);
    if (change->op == NodeOp::update && entry.attributes.linked)
      add_stale_names({known.store(), head}, entry.id, news.stale);
  };
  try {
    news.is_incomplete |=
        !known.store().log().replay(known.txn(), head, note, [&](TxnId each) { return !is_own(each); });
  } catch (const Error&) {
    news.is_incomplete = true;
  }
  return news;
}

void add_stale_names(const Version& version, NodeId id, std::vector<Staleness>& stale) {
  version.store().read([&](Bundle& bundle) {
    for (const Entry& name : find_node(bundle, id, version.txn())) {
      const Entry parent = find_entry(bundle, parent_of(name.path), version.txn()).value_or(root_entry());
      stale.push_back({{parent.id.value}, std::string{name_of(name.path)}});
    }
  });
}

}  // namespace sf
