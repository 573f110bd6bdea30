#include "server/arrays/lending.h"
#include "api/routes.h"

void lend_array(struct request *request)
{
    json_t *answer = NULL;
    request->status =
        server_lend_array(request->server, request->id, request_header(request, MHD_HTTP_HEADER_IF_MATCH), &answer);
    answer_json(request, MHD_HTTP_OK, answer);
}

void list_lenders(struct request *request)
{
    json_t *list = NULL;
    request->status = server_list_lenders(request->server, &list);
    answer_json(request, MHD_HTTP_OK, list);
}
