from django.urls import path

from runs.pages import apps, events, function_list, functions, run, run_list

urlpatterns = [
    path("functions/", function_list.function_list, name="functions"),
    path("functions/<int:function_id>/runs/", run_list.run_list, name="function-runs"),
    path("functions/<int:function_id>/configuration/", functions.configuration, name="configuration"),
    path("functions/<int:function_id>/invoke/", functions.invoke, name="invoke"),
    path("functions/<int:function_id>/ticks/", functions.tick_list, name="ticks"),
    path("runs/", run_list.run_list, name="runs"),
    path("runs/<run_id>/", run.run_page, name="run"),
    path("runs/<run_id>/replay/", run.replay, name="replay"),
    path("runs/<run_id>/cancel/", run.cancel, name="cancel"),
    path("events/", events.event_list, name="events"),
    path("events/send/", events.send, name="send"),
    path("events/<event_id>/", events.event_page, name="event"),
    path("apps/", apps.app_list, name="apps"),
]
