async function refresh() {
  const address = new URL(location);
  address.searchParams.set("refresh", "");
  const response = await fetch(address);
  if (!response.ok) throw new Error(response.statusText);
  const fresh = new DOMParser().parseFromString(await response.text(), "text/html").body;
  // Plots that are already drawn move into the new page, which keeps their zoom and avoids a flicker.
  const drawn = [...document.querySelectorAll(".plot")];
  const scrolls = [...document.querySelectorAll(".scroll")].map(box => box.scrollTop);
  fresh.querySelectorAll(".plot").forEach((place, index) => drawn[index] && place.replaceWith(drawn[index]));
  document.querySelector("main").replaceChildren(...fresh.childNodes);
  document.querySelectorAll(".scroll").forEach((box, index) => box.scrollTop = scrolls[index] ?? 0);
  drawPlots();
}

async function keepFresh() {
  const answered = document.hidden || await refresh().then(() => true, () => false);
  document.body.classList.toggle("offline", !answered);
  setTimeout(keepFresh, 2000);
}
setTimeout(keepFresh, 2000);
