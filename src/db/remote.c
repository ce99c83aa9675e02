#include "db/remote.h"

#include "db/address.h"
#include "db/source.h"
#include "db/table_target.h"

static quern_status note_output(qn_destination *destination, const quern_options *options,
                                const atomic_bool *stop, quern_error *err)
{
    return qn_own_source_note(&destination->own_source, destination->address, options, stop, err);
}

const qn_remote *qn_remote_of(const char *name)
{
    static const qn_remote database = {
        .list = qn_sources_list,
        .open_file = qn_table_target_open,
        .file_settler = &qn_table_settler,
        .note_output = note_output,
        .public_name = qn_database_name,
        .local_file = qn_sqlite_file,
    };
    return qn_is_database(name) ? &database : qn_file_remote_of(name);
}

static size_t count_database_inputs(const quern_options *options)
{
    size_t count = 0;
    for (size_t i = 0; i < qn_list_length(options->inputs); i++)
        count += qn_is_database(options->inputs[i]);
    return count;
}

static bool has_database_as_files(const quern_options *options)
{
    for (size_t i = 0; i < qn_list_length(options->side_outputs); i++) {
        const char *equals = strchr(options->side_outputs[i], '=');
        if (equals && qn_is_database(equals + 1))
            return true;
    }
    return qn_is_database(options->output_folder);
}

/* Such as oracle://ME:PASSWORD@HOST. Taken for a file's name, it would be quoted in the report. */
static bool is_other_url_with_password(const char *text)
{
    const char *rest = text && !qn_is_database(text) ? strstr(text, "://") : NULL;
    if (!rest)
        return false;
    rest += strlen("://");
    return (rest[strcspn(rest, ":/")] == ':' && strchr(rest, '@')) ||
           (!qn_file_remote_of(text) && strcasestr(rest, "password="));
}

static bool has_other_url_with_password(const quern_options *options)
{
    for (const char *const *input = options->inputs; input && *input; input++)
        if (is_other_url_with_password(*input))
            return true;
    return is_other_url_with_password(options->output) ||
           is_other_url_with_password(options->output_folder);
}

const char *qn_fault_in_table_options(const quern_options *options)
{
    bool writes_table = qn_is_database(options->output);
    size_t tables = qn_list_length(options->tables), queries = qn_list_length(options->queries);
    size_t databases = count_database_inputs(options);
    if (has_other_url_with_password(options))
        return "an address has a password, which only one that starts with postgresql:// or "
               "mysql:// can take";
    if (tables && queries)
        return "give --table or --query, not both";
    if ((tables || queries) && !databases)
        return "--table and --query need an input such as sqlite:FILE, postgresql://HOST/NAME or "
               "mysql://HOST/NAME";
    if (tables + queries > 1 && tables + queries != databases)
        return "several --table or --query need a database each among the inputs, which may be the "
               "same one again";
    if (has_database_as_files(options))
        return "only -o can name a database, with --into for the table";
    if ((options->into || options->append) && !writes_table)
        return "--into and --append need -o sqlite:FILE, postgresql://HOST/NAME or "
               "mysql://HOST/NAME";
    if (writes_table && (!options->into || !*options->into))
        return "name the table to write with --into";
    if (writes_table && options->to)
        return "--to is for files, not for a table";
    return options->append && options->replace ? "give --append or --replace, not both" : NULL;
}
