"""`/metrics`, `/healthz` and `/readyz`."""

import faust
from faust.web import Request, Response, View
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest

from stream_app.monitoring.metrics.observer import Metrics


def add_probes(app: faust.App, metrics: Metrics) -> None:
    def verdict(view: View, reasons: list[str]) -> Response:
        return view.text("\n".join(reasons or ["ok"]) + "\n", status=503 if reasons else 200)

    @app.page("/metrics")
    async def scrape(view: View, request: Request) -> Response:
        return view.bytes(generate_latest(metrics.registry), headers={"Content-Type": CONTENT_TYPE_PLAIN_0_0_4})

    @app.page("/healthz")
    async def health(view: View, request: Request) -> Response:
        return verdict(view, metrics.why_unhealthy())

    @app.page("/readyz")
    async def readiness(view: View, request: Request) -> Response:
        return verdict(view, metrics.why_unready())
