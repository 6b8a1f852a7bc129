#pragma once

#include "server/call.h"

// One function for each operation of Iceberg's REST protocol.
namespace calve::server {

Reply list_namespaces(const Call& call);
Reply create_namespace(const Call& call);
Reply load_namespace(const Call& call);
Reply change_namespace(const Call& call);
Reply drop_namespace(const Call& call);

// What tables and views have in common.
Reply list_entries(const Call& call, catalog::EntryKind kind);
Reply rename_entry(const Call& call, catalog::EntryKind kind);

Reply create_table(const Call& call);
Reply register_table(const Call& call);
Reply unregister_table(const Call& call);
Reply load_table(const Call& call);
Reply commit_table(const Call& call);
Reply commit_transaction(const Call& call);
Reply drop_table(const Call& call);

Reply create_view(const Call& call);
Reply register_view(const Call& call);
Reply load_view(const Call& call);
Reply commit_view(const Call& call);
Reply drop_view(const Call& call);

}  // namespace calve::server
