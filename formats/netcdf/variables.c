#include "formats/netcdf/variables.h"

#ifdef HALOD_READS_NETCDF
#include <stdlib.h>

#include "core/base/list.h"
#include "formats/netcdf/attributes.h"
#include "formats/read/in_helper.h"

struct candidate {
    struct netcdf_variable variable;
    char path[VARIABLE_SIZE];
    bool numeric, auxiliary;
};

struct candidates {
    LIST(struct candidate) all;
};

static int add_variable(struct candidates *list, struct netcdf_variable variable, const char *prefix,
                        const json_t *auxiliaries)
{
    struct candidate candidate = {.variable = variable};
    char name[NC_MAX_NAME + 1], dimension[NC_MAX_NAME + 1] = "";
    nc_type type;
    enum dtype dtype;
    int ndim, dimension_id, code = nc_inq_var(variable.group, variable.id, name, &type, &ndim, NULL, NULL);
    if (code)
        return code;
    if (ndim == 1 && nc_inq_vardimid(variable.group, variable.id, &dimension_id) == NC_NOERR)
        nc_inq_dimname(variable.group, dimension_id, dimension);
    text_append(candidate.path, sizeof candidate.path, "%s%s", prefix, name);
    candidate.numeric = netcdf_dtype(type, &dtype) && ndim > 0;
    candidate.auxiliary = strcmp(name, dimension) == 0 || json_object_get(auxiliaries, name);
    return LIST_APPEND(list->all, candidate) ? NC_NOERR : NC_ENOMEM;
}

// NOLINTNEXTLINE(misc-no-recursion): hdf5_check has bounded the depth.
static int add_group(struct candidates *list, int group, const char *prefix)
{
    int variables = 0, groups = 0, code = nc_inq_nvars(group, &variables);
    json_t *auxiliaries = json_object();
    for (int id = NC_GLOBAL; id < variables; id++) {
        isolated_progress(0);
        netcdf_add_auxiliaries((struct netcdf_variable){group, id}, auxiliaries);
    }
    for (int id = 0; id < variables && !code; id++)
        code = add_variable(list, (struct netcdf_variable){group, id}, prefix, auxiliaries);
    json_decref(auxiliaries);
    code = code ? code : nc_inq_grps(group, &groups, NULL);
    int *ids = calloc((size_t)groups + 1, sizeof *ids);
    if (!ids)
        return NC_ENOMEM;
    code = code ? code : nc_inq_grps(group, NULL, ids);
    for (int i = 0; i < groups && !code; i++) {
        char name[NC_MAX_NAME + 1] = "", inner[VARIABLE_SIZE] = "";
        code = nc_inq_grpname(ids[i], name);
        text_append(inner, sizeof inner, "%s%s/", prefix, name);
        code = code ? code : add_group(list, ids[i], inner);
    }
    free(ids);
    return code;
}

static struct status choose(const struct candidates *list, const char *wanted, const struct candidate **chosen)
{
    const struct candidate *all = list->all.items;
    size_t data = 0, shown = 0, offered = 0;
    for (size_t i = 0; i < list->all.count; i++)
        data += all[i].numeric && !all[i].auxiliary;
    struct long_text names = {""};
    for (size_t i = 0; i < list->all.count; i++) {
        if (wanted && strcmp(all[i].path, wanted + (*wanted == '/')) == 0) {
            *chosen = &all[i];
            return all[i].numeric
                       ? status_ok()
                       : status_invalid("variable",
                                        "\"%s\" is text, a record or a single value; name an array of numbers",
                                        all[i].path);
        }
        if (!all[i].numeric || (all[i].auxiliary && data > 0))
            continue;
        *chosen = &all[i];
        if (offered++ == shown && strlen(names.text) + strlen(all[i].path) < 260)
            text_append(names.text, sizeof names.text, "%s%s", shown++ ? ", " : "", all[i].path);
    }
    if (offered > shown)
        text_append(names.text, sizeof names.text, " and %zu more", offered - shown);
    if (offered == 0)
        return status_error(STATUS_INVALID_ARGUMENT, "the file has no array of plain numbers");
    if (wanted)
        return status_invalid("variable", "the file has no variable \"%.60s\"; it has %s", wanted, names.text);
    return offered == 1 ? status_ok()
                        : status_invalid("variable", "the file has %zu variables; set variable to one of %s", offered,
                                         names.text);
}

struct status netcdf_choose_variable(int root, const char *wanted, struct netcdf_variable *variable,
                                     char path[VARIABLE_SIZE])
{
    struct candidates list = {0};
    const struct candidate *chosen = NULL;
    struct status status = netcdf_read_status(add_group(&list, root, ""));
    if (!failed(status))
        status = choose(&list, wanted, &chosen);
    if (!failed(status) && chosen) {
        *variable = chosen->variable;
        text_copy(path, VARIABLE_SIZE, chosen->path);
    }
    free(list.all.items);
    return status;
}
#endif
