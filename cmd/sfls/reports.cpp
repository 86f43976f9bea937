#include "sfls/reports.hpp"

#include "bundle/catalog.hpp"
#include "cli/values.hpp"
#include "format/entry_json.hpp"
#include "store/difference.hpp"
#include "store/usage.hpp"

namespace sf {
namespace {

std::vector<AggregateUsage> usage_now(Bundle& bundle) {
  return measure_usage(bundle, {bundle, retention_cutoff(bundle, bundle.state().retention.keep_seconds)});
}

std::string time_text(int64_t seconds) {
  std::string text;
  append_time(text, seconds);
  return text;
}

TxnInfo info_of(Store& store, TxnId txn) {
  return store.read([&](Bundle& bundle) { return find_txn(bundle, txn).value_or(PastTxn{}).txn; });
}

}  // namespace

void print_stats(const Snapshot& snapshot, Console& console) {
  uint64_t files = 0;
  uint64_t directories = 0;
  uint64_t others = 0;
  uint64_t bytes = 0;
  snapshot.scan({}, Detail::listing, [&](const Entry& entry) {
    ++(entry.is_file() ? files : entry.is_directory() ? directories : others);
    if (entry.is_file()) bytes += entry.size;
  });
  std::vector<std::pair<std::string_view, uint64_t>> rows{
      {"format", snapshot.read([](Bundle& bundle) { return bundle.format(); })},
      {"txn", snapshot.txn().value},
      {"files", files},
      {"directories", directories},
      {"other_entries", others},
      {"bytes", bytes}};
  snapshot.read([&](Bundle& bundle) {
    const std::vector<AggregateUsage> all = usage_now(bundle);
    const auto sum = [&](auto part) {
      uint64_t total = 0;
      for (const AggregateUsage& usage : all) total += std::invoke(part, usage);
      return total;
    };
    rows.insert(rows.end(),
                {{"aggregates", all.size()},
                 {"chunks", sum(&AggregateUsage::chunks)},
                 {"stored_bytes", sum([](const AggregateUsage& usage) { return usage.info.size; })},
                 {"held_bytes", sum(&AggregateUsage::held)},
                 {"dead_bytes", sum(&AggregateUsage::dead)},
                 {"bundle_bytes", bundle.size_in_bytes()},
                 {"tags", all_tags(bundle).size()},
                 {"keep_seconds", bundle.state().retention.keep_seconds},
                 {"oldest_txn", bundle.state().retention.horizon.value}});
  });
  const std::string id = to_hex(bytes_of(snapshot.store().id()));
  const std::string& location = snapshot.store().storage().location();
  if (console.json) {
    return console.object([&](JsonWriter& json) {
      json.text("store", id).text("data", location);
      for (const auto& [name, value] : rows) json.number(name, value);
    });
  }
  const auto label = [](std::string_view name) { return std::string{name}.append(15 - name.size(), ' '); };
  console.line(label("store"), id);
  console.line(label("data"), console.shown(location));
  for (const auto& [name, value] : rows)
    console.line(label(name), value,
                 name.ends_with("bytes") && value >= KiB ? concat(" (", human_size(value), ')') : "");
}

void print_aggregates(Store& store, Console& console) {
  if (!console.json && console.out().is_terminal())
    console.line("id\tpath\t\t\tsize\tchunks\theld\tdead\tdead share");
  for (const AggregateUsage& usage : store.read(usage_now)) {
    const AggregateInfo& info = usage.info;
    if (console.json) {
      console.object([&](JsonWriter& json) {
        json.number("id", info.id)
            .text("path", aggregate_name(info.id))
            .number("size", info.size)
            .number("chunks", usage.chunks);
        json.number("held_bytes", usage.held())
            .number("dead_bytes", usage.dead())
            .decimal("dead_share", usage.dead_share());
        json.boolean("large", info.large).text("storage_id", info.tag);
      });
    } else {
      console.line(info.id, '\t', aggregate_name(info.id), '\t', info.size, '\t', usage.chunks, '\t',
                   usage.held(), '\t', usage.dead(), '\t', with_decimals(usage.dead_share(), 2));
    }
  }
}

void print_tags(Store& store, Console& console) {
  for (const Tag& tag : store.read(all_tags)) {
    const int64_t time = info_of(store, tag.txn).time;
    if (console.json) {
      console.object(
          [&](JsonWriter& json) { json.text("tag", tag.name).number("txn", tag.txn).number("time", time); });
    } else {
      console.line(console.shown(tag.name), '\t', tag.txn, '\t', time_text(time));
    }
  }
}

void print_transactions(const Snapshot& snapshot, Console& console) {
  Store& store = snapshot.store();
  for (TxnId txn{1}; txn <= snapshot.txn(); txn.take()) {
    const auto [info, records, whole] = store.read([&](Bundle& bundle) {
      const std::optional<PastTxn> found = find_txn(bundle, txn);
      if (!found)
        throw DamageError{bundle.name(), ": the bundle is damaged (transaction ", txn, " is missing)"};

      return std::tuple{found->txn, seq_after(bundle, txn) - found->txn.first_seq,
                        is_version_whole(bundle, txn)};
    });
    if (console.json) {
      console.object([&, &info = info, records = records, whole = whole](JsonWriter& json) {
        json.number("txn", txn)
            .number("time", info.time)
            .text("action", info.action)
            .number("first_seq", info.first_seq);
        json.number("records", records).boolean("expired", !whole);
      });
    } else {
      console.line(txn, '\t', time_text(info.time), '\t', console.shown(info.action), '\t', records,
                   whole ? "" : "\texpired");
    }
  }
}

void print_versions(const Snapshot& snapshot, const std::string& path, Console& console) {
  std::vector<NodeVersion> versions;
  snapshot.read([&](Bundle& bundle) {
    scan_versions(bundle, {path, path + '\1'}, [&](const NodeVersion& version) {
      if (version.entry.born <= snapshot.txn()) versions.push_back(version);
      return true;
    });
  });
  if (versions.empty()) throw no_such_entry();
  const auto print = [&](TxnId txn, std::string_view change, const Entry& entry) {
    const int64_t time = info_of(snapshot.store(), txn).time;
    if (!console.json)
      return console.line(txn, '\t', time_text(time), '\t', change, '\t', entry.size, '\t',
                          console.shown(path));
    console.object([&](JsonWriter& json) {
      write_attributes(json.number("txn", txn).number("time", time).text("change", change).text("path", path),
                       entry);
    });
  };
  for (size_t at = 0; at < versions.size(); ++at) {
    const auto& [entry, died] = versions[at];
    print(entry.born, at > 0 && versions[at - 1].died == entry.born ? "modified" : "added", entry);
    if (died && died <= snapshot.txn() && (at + 1 == versions.size() || versions[at + 1].entry.born != died))
      print(died, "deleted", entry);
  }
}

void print_difference(const Snapshot& before, const Snapshot& after,
                      const std::function<bool(const Entry&)>& wanted, Console& console) {
  scan_difference(before, after, [&](const std::optional<Entry>& old, const std::optional<Entry>& now) {
    if (!(old && wanted(*old)) && !(now && wanted(*now))) return;
    const Entry& entry = now ? *now : old.value();
    const std::string_view change = !old ? "added" : now ? "modified" : "deleted";
    if (!console.json)
      return console.line(static_cast<char>(std::toupper(change[0])), '\t', console.shown(entry.path));
    console.object([&](JsonWriter& json) {
      write_attributes(json.text("change", change).text("path", entry.path), entry);
    });
  });
}

}  // namespace sf
