#include "formats/netcdf/grid_mapping.h"

#include "formats/netcdf/attributes.h"

#ifdef HALOD_READS_NETCDF

#include <netcdf_mem.h>

void *netcdf_file_of_mapping(const json_t *mapping, size_t *size)
{
    struct netcdf_variable crs;
    NC_memio memory = {0};
    int dims[2], id, code = nc_create_mem("mapping", NC_NETCDF4, 0, &crs.group);
    bool rotated = strcmp(JSON_TEXT(mapping, "grid_mapping_name"), "rotated_latitude_longitude") == 0;
    bool degrees = strcmp(JSON_TEXT(mapping, "grid_mapping_name"), "latitude_longitude") == 0;
    for (int i = 0; i < 2 && !code; i++) {
        const char *name = (degrees ? NAMES("lat", "lon") : NAMES("y", "x"))[i];
        const char *role = (degrees   ? NAMES("latitude", "longitude")
                            : rotated ? NAMES("grid_latitude", "grid_longitude")
                                      : NAMES("projection_y_coordinate", "projection_x_coordinate"))[i];
        code = nc_def_dim(crs.group, name, 2, &dims[i]);
        code = code ? code : nc_def_var(crs.group, name, NC_DOUBLE, 1, &dims[i], &id);
        code = code ? code : nc_put_att_text(crs.group, id, "standard_name", strlen(role), role);
        code = code ? code : nc_put_var_double(crs.group, id, (double[]){1, 2});
    }
    code = code ? code : nc_def_var(crs.group, "cells", NC_FLOAT, 2, dims, &id);
    code = code ? code : nc_put_att_text(crs.group, id, "grid_mapping", 3, "crs");
    code = code ? code : nc_def_var(crs.group, "crs", NC_INT, 0, NULL, &crs.id);
    code = code ? code : netcdf_put_attributes(crs, mapping);
    code = code ? code : nc_close_memio(crs.group, &memory);
    *size = memory.size;
    return code ? NULL : memory.memory;
}
#else
void *netcdf_file_of_mapping(const json_t *mapping, size_t *size)
{
    (void)mapping, (void)size;
    return NULL;
}
#endif
