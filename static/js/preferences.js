// Theme, time zone and live updates. Loaded before the page is painted, so that the theme never flashes.
(() => {
  const root = document.documentElement;
  const ownZone = Intl.DateTimeFormat().resolvedOptions().timeZone;
  const hasZone = () => document.cookie.includes("stepwell_zone=");

  function chooseZone(zone) {
    document.cookie = `stepwell_zone=${encodeURIComponent(zone)}; path=/; max-age=31536000; samesite=lax${location.protocol === "https:" ? "; secure" : ""}`;
    if (zone !== root.dataset.zone && hasZone()) location.reload();
  }

  const toggles = {
    theme() {
      const isDark = root.dataset.theme ? root.dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
      localStorage.theme = root.dataset.theme = isDark ? "light" : "dark";
    },
    zone: () => chooseZone(root.dataset.zone === "UTC" ? ownZone : "UTC"),
    live: (button) => button.setAttribute("aria-pressed", String(root.toggleAttribute("data-paused") === false)),
  };

  if (localStorage.theme) root.dataset.theme = localStorage.theme;
  if (!hasZone()) chooseZone(ownZone);
  document.addEventListener("click", ({ target }) => {
    const button = target.closest("[data-toggle]");
    if (button) toggles[button.dataset.toggle](button);
  });
})();
