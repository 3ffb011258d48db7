"""Reading what a page shows."""


class Page:
    def __init__(self, browser, path, **options):
        browser.open(path, **options)
        self.evaluate = browser.evaluate

    def texts(self, selector):
        return self.evaluate(f"[...document.querySelectorAll({selector!r})].map(node => node.textContent)")

    def in_card(self, title, function):
        """The last card with that title is the one of a single run."""
        heading = f"[...document.querySelectorAll('h3')].findLast(heading => heading.textContent === {title!r})"
        return self.evaluate(f"({function})({heading}.parentNode)")

    def rows(self, title):
        header, *rows = self.in_card(title, """card =>
            [...card.querySelectorAll('tr')].map(row => [...row.cells].map(cell => cell.textContent))""")
        return [dict(zip(header, row)) for row in rows]

    def coloured_pixels(self, title):
        """Axes and labels are grey, so these are the data's."""
        return self.in_card(title, """card => {
            const canvas = card.querySelector('canvas'), copy = new OffscreenCanvas(canvas.width, canvas.height);
            const area = Chart.getChart(canvas)?.chartArea ?? {bottom: canvas.height};
            const pen = copy.getContext('2d');
            pen.drawImage(canvas, 0, 0);
            const bytes = pen.getImageData(0, 0, canvas.width, area.bottom).data;
            return bytes.filter((red, at) => at % 4 === 0 && bytes[at + 3] > 128 && Math.abs(red - bytes[at + 2]) > 60)
                .length;
        }""")

    def plotted(self, title):
        return self.in_card(title, """card => Object.fromEntries(
            Chart.getChart(card.querySelector('canvas')).data.datasets.map(set => [set.label, set.data]))""")

    def tiles(self):
        return dict(zip(self.texts(".tile > span"), self.texts(".tile > strong")))
