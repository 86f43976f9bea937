#include "sfls/reports.hpp"

#include "cli/values.hpp"
#include "format/entry_json.hpp"
#include "read/inventory.hpp"
#include "tree/difference.hpp"
#include "tree/history.hpp"

namespace sf {
namespace {

std::string time_text(int64_t seconds) {
  std::string text;
  append_time(text, seconds);
  return text;
}

}  // namespace

void print_stats(const Version& version, Console& console) {
  const StoreTotals totals = count_totals(version);
  const std::vector<AggregateUsage> all = list_aggregate_usage(version.store());
  const auto sum = [&](auto part) {
    uint64_t total = 0;
    for (const AggregateUsage& usage : all) total += std::invoke(part, usage);
    return total;
  };
  const std::vector<std::pair<std::string_view, uint64_t>> rows{
      {"format", totals.format},
      {"txn", version.txn().value},
      {"files", totals.files},
      {"directories", totals.directories},
      {"other_entries", totals.other_entries},
      {"bytes", totals.bytes},
      {"aggregates", all.size()},
      {"chunks", sum(&AggregateUsage::chunks)},
      {"stored_bytes", sum([](const AggregateUsage& usage) { return usage.info.size; })},
      {"held_bytes", sum(&AggregateUsage::held)},
      {"dead_bytes", sum(&AggregateUsage::dead)},
      {"bundle_bytes", totals.bundle_bytes},
      {"tags", list_tags(version.store()).size()},
      {"keep_seconds", totals.retention.keep_seconds},
      {"oldest_txn", totals.retention.horizon.value}};
  const std::string id = to_hex(bytes_of(version.store().id()));
  const std::string& location = version.store().storage().location();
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
  for (const AggregateUsage& usage : list_aggregate_usage(store)) {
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
        json.boolean("large", info.large).text("storage_id", info.storage_id);
      });
    } else {
      console.line(info.id, '\t', aggregate_name(info.id), '\t', info.size, '\t', usage.chunks, '\t',
                   usage.held(), '\t', usage.dead(), '\t', with_decimals(usage.dead_share(), 2));
    }
  }
}

void print_tags(Store& store, Console& console) {
  for (const Tag& tag : list_tags(store)) {
    const int64_t time = summarize_txn(store, tag.txn).info.time;
    if (console.json) {
      console.object(
          [&](JsonWriter& json) { json.text("tag", tag.name).number("txn", tag.txn).number("time", time); });
    } else {
      console.line(console.shown(tag.name), '\t', tag.txn, '\t', time_text(time));
    }
  }
}

void print_transactions(const Version& version, Console& console) {
  Store& store = version.store();
  for (TxnId txn{1}; txn <= version.txn(); txn.take()) {
    const auto [info, records, whole] = summarize_txn(store, txn);
    if (console.json) {
      console.object([&, &info = info, records = records, whole = whole](JsonWriter& json) {
        json.number("txn", txn)
            .number("time", info.time)
            .text("action", info.verb())
            .number("first_seq", info.first_seq);
        json.number("records", records).boolean("expired", !whole);
        if (!info.message().empty()) json.text("message", info.message());
      });
    } else {
      console.line(txn, '\t', time_text(info.time), '\t', std::string{console.shown(info.verb())}, '\t',
                   records, whole ? "" : "\texpired",
                   info.message().empty() ? ""
                   : whole                ? "\t\t"
                                          : "\t",
                   console.shown(info.message()));
    }
  }
}

void print_versions(const Version& version, const std::string& path, Console& console) {
  const std::vector<NodeVersion> versions = versions_of_path(version, path);
  if (versions.empty()) throw no_such_entry();
  const auto print = [&](TxnId txn, std::string_view change, const Entry& entry) {
    const int64_t time = summarize_txn(version.store(), txn).info.time;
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
    if (died && died <= version.txn() && (at + 1 == versions.size() || versions[at + 1].entry.born != died))
      print(died, "deleted", entry);
  }
}

void print_difference(const Version& before, const Version& after,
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
