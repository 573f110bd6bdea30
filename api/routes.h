/* What each route does. The table in routes.c gives their paths. */
#ifndef HALOD_API_ROUTES_H
#define HALOD_API_ROUTES_H

#include "api/request.h"

void create_job(struct request *request);
void get_job(struct request *request);
void list_jobs(struct request *request);
void cancel_job(struct request *request);
void delete_job(struct request *request);
void stream_job_events(struct request *request);

void get_array(struct request *request);
void get_labels(struct request *request);
void list_arrays(struct request *request);
void renew_arrays(struct request *request);
void delete_array(struct request *request);
void begin_upload(struct request *request);
void finish_upload(struct request *request);
void download_region(struct request *request);
void download_shard(struct request *request);
void get_preview(struct request *request);
void lend_array(struct request *request);
void list_lenders(struct request *request);

void get_cluster(struct request *request);
void wait_for_workers(struct request *request);
void scale_cluster(struct request *request);
void get_health(struct request *request);
void get_readiness(struct request *request);
void get_metrics(struct request *request);
void get_openapi(struct request *request);
void get_dashboard(struct request *request);
void get_dashboard_file(struct request *request);

#endif
